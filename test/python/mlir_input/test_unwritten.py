"""Memory that is never written holds zeros, and decides no size."""

import os
import subprocess

import numpy as np
import pytest
from program import compile_text

import stickle
from oracle import assert_matches, random
from stickle._compiler import EXECUTABLE

CONSTANTS = "".join(
    f"%c{n} = arith.constant {n} : index  %i{n} = arith.constant {n} : i64\n" for n in range(4)
)
SHAPE = "%shape = memref.alloc() : memref<2xi64>"
ROWS = "memref.store %i2, %shape[%c0] : memref<2xi64>"
COLUMNS = "memref.store %i3, %shape[%c1] : memref<2xi64>"
X = np.float32([[1, -2, 3], [-4, 5, -6]])


def relu(before, after=""):
    """In ZLow, with the shape (2, 3) left to `before`."""
    return f"""memref.global @blank : memref<2xi64> = uninitialized
    func.func @main(%x: memref<2x3xf32>, %flag: i1, %n: index) -> memref<2x3xf32> {{ {CONSTANTS}
      %in = memref.alloc() : !sticks  %out = memref.alloc() : !sticks
      %y = memref.alloc() : memref<2x3xf32>
      "zlow.stick"(%x, %in) {{layout = "2D"}} : (memref<2x3xf32>, !sticks) -> ()
      {before}
      "zlow.relu"(%in, %shape, %out) {{layout = "2D"}} : (!sticks, memref<2xi64>, !sticks) -> ()
      {after}
      "zlow.unstick"(%out, %y) {{layout = "2D"}} : (!sticks, memref<2x3xf32>) -> ()
      return %y : memref<2x3xf32> }}""".replace("!sticks", "memref<2048xf16>")


@pytest.mark.parametrize(
    ("before", "after", "element"),
    [
        (SHAPE, "", 0),
        (SHAPE.replace("alloc", "alloca"), "", 0),
        ("%shape = memref.get_global @blank : memref<2xi64>", "", 0),
        (SHAPE + ROWS, "", 1),
        (SHAPE + COLUMNS, ROWS, 0),
        (
            f"""{SHAPE} {ROWS} {COLUMNS} %other = memref.alloc() : memref<2xi64>
            memref.copy %other, %shape : memref<2xi64> to memref<2xi64>""",
            "",
            0,
        ),
    ],
    ids=["never", "stack", "global", "partly", "afterwards", "copied"],
)
def test_an_unwritten_shape_is_refused(before, after, element):
    message = rf"zlow.relu 'line \d+': element {element} of its shape has not been written"
    with pytest.raises(stickle.Error, match=message):
        compile_text(relu(before, after))


@pytest.mark.parametrize(
    "writes",
    [
        f"{ROWS} scf.if %flag {{ {COLUMNS} }}",
        """scf.for %k = %c0 to %n step %c1 { %s = arith.addi %k, %c2 : index
          %size = arith.index_cast %s : index to i64
          memref.store %size, %shape[%k] : memref<2xi64> }""",
    ],
    ids=["branch", "loop"],
)
def test_a_shape_that_only_some_calls_write(writes):
    model = compile_text(relu(f"{SHAPE} {writes}"))
    for _ in range(2):
        assert_matches(model.run([X, np.True_, np.int64(2)]), [np.maximum(X, 0)])
        with pytest.raises(stickle.Error, match="element 1 of its shape has not been written"):
            model.run([X, np.False_, np.int64(1)])


@pytest.mark.parametrize(
    "source",
    ["tensor.empty()", "bufferization.alloc_tensor()", "ub.poison"],
)
@pytest.mark.parametrize(
    "use",
    [
        "%y = tensor.reshape %x(%sizes) : (!v, tensor<1xi32>) -> !v",
        """%s = tensor.extract %sizes[%c0] : tensor<1xi32>  %n = arith.index_cast %s : i32 to index
        %least = arith.maxsi %n, %c0 : index
        %y = tensor.extract_slice %x[0] [%least] [1] : !v to !v""",
    ],
    ids=["reshape", "slice"],
)
def test_other_sizes(source, use):
    text = f"""func.func @main(%x: !v, %flag: i1) -> !v {{ {CONSTANTS}
      %blank = {source} : tensor<1xi32>  %six = arith.constant 6 : i32
      %sizes = scf.if %flag -> tensor<1xi32> {{
        %t = tensor.insert %six into %blank[%c0] : tensor<1xi32>  scf.yield %t : tensor<1xi32>
      }} else {{ scf.yield %blank : tensor<1xi32> }}
      {use}
      return %y : !v }}"""
    model, x = compile_text(text.replace("!v", "tensor<?xf32>")), random(6)
    assert_matches(model.run([x, np.True_]), [x])
    with pytest.raises(stickle.Error, match="has not been written"):
        model.run([x, np.False_])


PARTLY_WRITTEN = f"""func.func @main(%x: tensor<3xf32>)
    -> (tensor<900xf32>, tensor<900xf32>, tensor<900xi32>, memref<900xi64>, memref<4096xf16>) {{
  {CONSTANTS} %blank = tensor.empty() : tensor<900xf32>
  %k = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %given = tensor.insert_slice %x into %blank[1] [3] [1] : tensor<3xf32> into tensor<900xf32>
  %known = tensor.insert_slice %k into %blank[1] [3] [1] : tensor<3xf32> into tensor<900xf32>
  %roots = math.sqrt %known : tensor<900xf32>
  %whole = tensor.empty() : tensor<900xi32>
  %buffer = memref.alloc() : memref<900xi64>
  scf.for %j = %c0 to %c3 step %c1 {{ memref.store %i3, %buffer[%j] : memref<900xi64> }}
  %row = bufferization.to_buffer %k : tensor<3xf32> to memref<3xf32>
  %sticks = memref.alloc() : memref<4096xf16>
  "zlow.stick"(%row, %sticks) {{layout = "1D"}} : (memref<3xf32>, memref<4096xf16>) -> ()
  return %given, %roots, %whole, %buffer, %sticks
    : tensor<900xf32>, tensor<900xf32>, tensor<900xi32>, memref<900xi64>, memref<4096xf16> }}"""


def test_stale_memory_reaches_neither_a_library_nor_a_caller(tmp_path):
    (tmp_path / "model.mlir").write_text(PARTLY_WRITTEN)
    libraries = []
    # The C library fills what it allocates with a byte that this variable chooses.
    for byte in "85", "170":
        command = [EXECUTABLE, "compile", "model.mlir", "-o", "model.so"]
        subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"MALLOC_PERTURB_": byte}, check=True
        )
        libraries.append((tmp_path / "model.so").read_bytes())
    assert libraries[0] == libraries[1]
    *outputs, sticks = stickle.load(tmp_path / "model.so").run([X[0]])
    rows = X[0], np.sqrt(np.float32([1, 2, 3]))
    expected = [np.pad(row, (1, 896)) for row in rows]
    assert_matches(outputs, [*expected, np.zeros(900, np.int32), np.int64([3] * 3 + [0] * 897)])
    assert np.count_nonzero(sticks) == 3
