"""Shows how the time to compile grows, for graphs that are long or wide in one way each.

Each graph is compiled at a size and at a fifth of it. The times are CPU time, over all threads.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

STICKLE = Path(sys.executable).with_name("stickle")
GROWTH = 5
CONSTANTS = {"zero": [0], "one": [1], "last": [-1], "end": [2**62], "pads": [1, 0, 0, 0]}


def listed(template: str, count: int) -> str:
    """Copies of `template` between commas, in which {0} counts from 0 and {1} from 1."""
    return ", ".join(template.format(step, step + 1) for step in range(count))


def chained(template: str, count: int) -> str:
    return "\n".join(template.format(step, step + 1) for step in range(count))


def chain(link: str) -> Callable[[int], str]:
    return lambda n: f"(float[N,4] v0, float[M,4] x) => (v{n}) {{ {chained(link, n)} }}"


def joining(port: str, operator: str) -> Callable[[int], str]:
    return lambda n: f"({listed(port, n)}) => (y) {{ y = {operator}({listed('x{0}', n)}) }}"


def splitting(n: int) -> str:
    parts = listed("y{0}", n)
    return f"(float[N,M] x) => ({parts}) {{ {parts} = Split<axis=1, num_outputs={n}>(x) }}"


def splitting_by_data(n: int) -> str:
    parts = listed("y{0}", n)
    return f"(float[N,4] x, int64[{n}] sizes) => ({parts}) {{ {parts} = Split(x, sizes) }}"


def side_by_side(n: int) -> str:
    nodes = chained("y{0} = Relu(x{0})", n)
    return f"({listed('float[N{0},4] x{0}', n)}) => ({listed('y{0}', n)}) {{ {nodes} }}"


def unrolled(n: int) -> str:
    """A loop over time, as tracing exports it."""
    step = """at{0} = Constant<value_ints=[{0}]>()  x{0} = Gather<axis=1>(x, at{0})
        s{0} = Add(h{0}, x{0})  h{1} = Tanh(s{0})"""
    return f"""(float[N,{n},4] x, float[N,1,4] h0) => (y) {{
        {chained(step, n)}  y = Concat<axis=1>({listed("h{1}", n)}) }}"""


# Each graph in ONNX's text syntax, and its larger size.
GRAPHS: dict[str, tuple[Callable[[int], str], int]] = {
    "concat_of_unrelated_sizes": (joining("float[N{0},4] x{0}", "Concat<axis=0>"), 5000),
    "concat_of_columns": (joining("float[N,1] x{0}", "Concat<axis=1>"), 5000),
    "concat_of_dynamic_columns": (joining("float[N,M{0}] x{0}", "Concat<axis=1>"), 5000),
    "sum_of_inputs": (joining("float[N,4] x{0}", "Sum"), 5000),
    "sum_of_unrelated_sizes": (joining("float[N{0},4] x{0}", "Sum"), 500),
    "split": (splitting, 5000),
    "split_by_data": (splitting_by_data, 2000),
    "many_ports": (side_by_side, 5000),
    "chain_of_concats": (chain("v{1} = Concat<axis=0>(v{0}, x)"), 2000),
    "chain_of_concats_with_work": (chain("c{0} = Concat<axis=0>(v{0}, x) v{1} = Neg(c{0})"), 500),
    "chain_of_slices": (chain("v{1} = Slice(v{0}, one, end, zero)"), 2000),
    "chain_of_trims": (chain("s{0} = Slice(v{0}, one, last, zero) v{1} = Neg(s{0})"), 2000),
    "chain_of_pads": (chain("v{1} = Pad(v{0}, pads)"), 500),
    "chain_of_sums": (chain("v{1} = Add(v{0}, v0)"), 5000),
    "unrolled_loop": (unrolled, 2000),
}


def make_model(name: str, size: int) -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["": 20]>'
    model = onnx.parser.parse_model(f"{header} {name} {GRAPHS[name][0](size)}")
    for constant, values in CONSTANTS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64(values), constant))
    return model


def measure_cpu_seconds(model: onnx.ModelProto, folder: Path) -> float:
    onnx.save(model, folder / "model.onnx")
    command = [STICKLE, "compile", folder / "model.onnx", "-o", folder / "model.so"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"error: {model.graph.name} did not compile")
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", metavar="GRAPH", help=", ".join(GRAPHS))
    names = parser.parse_args().graphs or GRAPHS
    if unknown := set(names) - set(GRAPHS):
        parser.error(f"there is no graph called {min(unknown)}")
    print(f"{'':<28}{'size':>6}{'a fifth, s':>12}{'whole, s':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            size = GRAPHS[name][1]
            small, large = (
                measure_cpu_seconds(make_model(name, n), Path(folder))
                for n in (size // GROWTH, size)
            )
            print(f"{name:<28}{size:>6}{small:>12.2f}{large:>10.2f}{large / small:>7.1f}")


if __name__ == "__main__":
    main()
