"""Measures what Java adds to a call on direct buffers, beside the same call from C."""

import contextlib
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE

import onnx

import stickle
from toolchain import BUILD, CLANG

HERE = Path(__file__).resolve().parent
CALLS, WARM_TURNS, TURNS = 5000, 200, 1000


def make_sums(inputs: int, outputs: int) -> onnx.ModelProto:
    """A model that does next to nothing, so that its tensors are all that costs."""
    names = [f"x{index}" for index in range(inputs)]
    results = [f"y{index}" for index in range(outputs)]
    parameters = ", ".join(f"float[1,8] {name}" for name in names)
    nodes = "\n".join(f"{y} = Sum({', '.join(names[i:])})" for i, y in enumerate(results))
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return onnx.parser.parse_model(
        f"{header} sums ({parameters}) => ({', '.join(results)}) {{ {nodes} }}"
    )


@contextlib.contextmanager
def start_timer(*command: str | Path) -> Iterator[Callable[[], float]]:
    """Gives a function that has the program time one block, in microseconds a call."""
    with subprocess.Popen([*command, str(CALLS)], bufsize=0, stdin=PIPE, stdout=PIPE) as process:

        def time_block() -> float:
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            return float(process.stdout.readline()) / 1000

        yield time_block


def main(folder: Path) -> None:
    jar, library, from_c = BUILD / "java/stickle.jar", folder / "model.so", folder / "c_calls"
    flags = [f"-I{HERE.parent}/runtime/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.check_call([CLANG, "-O2", HERE / "c_calls.c", *flags, "-lstickle", "-o", from_c])
    subprocess.check_call(["javac", "-cp", jar, "-d", folder, HERE / "JavaCalls.java"])

    print("| Inputs | Outputs | From C, µs | From Java, µs | Added, µs |\n|---|---|---|---|---|")
    for inputs, outputs in (1, 1), (4, 2), (16, 4):
        onnx.save(make_sums(inputs, outputs), folder / "model.onnx")
        stickle.compile(folder / "model.onnx", output=library)
        with (
            start_timer(from_c, library) as time_c,
            start_timer("java", "-cp", f"{jar}:{folder}", "JavaCalls", library) as time_java,
        ):
            # The turns are short, so that both of a pair meet the same load on the machine.
            pairs = [(time_c(), time_java()) for _ in range(WARM_TURNS + TURNS)][WARM_TURNS:]
        c, java = map(statistics.median, zip(*pairs, strict=True))
        added = statistics.median(in_java - in_c for in_c, in_java in pairs)
        print(f"| {inputs} | {outputs} | {c:.2f} | {java:.2f} | {added:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
