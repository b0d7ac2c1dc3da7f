"""A lookup in a converted table converts only what it reads."""

import numpy as np
import pytest

from oracle import check, parse, random
from stages import emit

ROWS = np.array([0, 2999, -1, 17, 17])
CONVERSIONS = {
    "cast": ("float16", "t = Cast<to=1>(table)"),
    "scaled": ("int8", "c = Cast<to=1>(table)  t = Mul(c, scales)"),
    "reshaped": ("float16", "c = Cast<to=1>(table)  r = Reshape(c, shape)  t = Neg(r)"),
    "dequantized": ("int8", "f = Squeeze(scales)  t = DequantizeLinear<axis=0>(table, f)"),
}


def holds_whole_table(model, folder):
    text = emit(model, folder, "evaluate").read_text()
    return "x400xf32>" in text.replace("<5x400xf32>", "").replace("<2x400xf32>", "")


@pytest.mark.parametrize("length", [None, "3000", "N"])
@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_only_the_rows_are_converted(conversion, length, tmp_path):
    """The table is a constant, or an input of that length."""
    element, nodes = CONVERSIONS[conversion]
    table = {"table": random(3000, 400, dtype=np.dtype(element))}
    port = f", {element}[{length},400] table" if length else ""
    model = parse(
        f"(int64[5] rows{port}) => (y) {{ {nodes}  y = Gather(t, rows) }}",
        scales=random(3000, 1),
        shape=[-1, 400],
        **({} if length else table),
    )
    # A table of unknown length may be one row that is broadcast against the scales.
    assert (conversion, length) == ("scaled", "N") or not holds_whole_table(model, tmp_path)
    check(model, {"rows": ROWS} | (table if length else {}), tolerance=0)


def test_a_slice_that_starts_at_run_time():
    model = parse(
        """(int64[1] first, float16[3000,400] table) => (y) {
          t = Cast<to=1>(table)  end = Add(first, two)  y = Slice(t, first, end)
        }""",
        two=[2],
    )
    table = random(3000, 400, dtype=np.float16)
    check(model, *[{"first": np.array([i]), "table": table} for i in (0, 2999, 3000)], tolerance=0)


def test_a_table_with_another_reader_is_converted_once(tmp_path):
    model = parse(
        """(int64[5] rows, float16[3000,400] table) => (y, z) {
          t = Cast<to=1>(table)  y = Gather(t, rows)  z = Relu(t)
        }"""
    )
    assert emit(model, tmp_path, "evaluate").read_text().count("arith.extf") == 1
    check(model, {"rows": ROWS, "table": random(3000, 400, dtype=np.float16)}, tolerance=0)
