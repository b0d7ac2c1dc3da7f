"""A read out of bounds is an error exactly if its value is used."""

import numpy as np
import pytest
from program import compile_text

import stickle
from oracle import assert_matches, random

CONSTANTS = """%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index  %ignore = arith.constant -100 : index
  %zero = arith.constant 0.0 : f32  %one = arith.constant 1.0 : f32"""
TESTS = """%skip = arith.cmpi eq, %at, %ignore : index  %keep = arith.cmpi ne, %at, %ignore : index
  %even = arith.cmpi eq, %at, %c2 : index"""
READ = "%v = READ(%x, %at)"


def masked(value):
    return lambda x, at: 0 if at == -100 else value(x, at)


# Each computes %r from %x and the index %at, and has what it gives.
DISCARDING = {
    "true arm": (f"{READ} %r = arith.select %keep, %v, %zero : f32", masked(lambda x, i: x[i])),
    "arithmetic": (
        f"""{READ} %n = arith.negf %v : f32  %w = arith.extf %n : f32 to f64
        %s = arith.mulf %w, %w : f64  %t = arith.truncf %s : f64 to f32
        %r = arith.select %skip, %zero, %t : f32""",
        masked(lambda x, i: x[i] ** 2),
    ),
    "nested selects": (
        f"""{READ} %s = arith.select %even, %one, %v : f32
        %r = arith.select %skip, %zero, %s : f32""",
        masked(lambda x, i: 1 if i == 2 else x[i]),
    ),
    "a discarded condition": (
        f"""{READ} %p = arith.cmpf ogt, %v, %zero : f32  %s = arith.select %p, %v, %one : f32
        %r = arith.select %skip, %zero, %s : f32""",
        masked(lambda x, i: x[i] if x[i] > 0 else 1),
    ),
    "and": (
        f"""{READ} %p = arith.cmpf ogt, %v, %zero : f32  %q = arith.andi %p, %keep : i1
        %r = arith.uitofp %q : i1 to f32""",
        masked(lambda x, i: x[i] > 0),
    ),
    "or": (
        f"""{READ} %p = arith.cmpf ogt, %v, %zero : f32  %q = arith.ori %skip, %p : i1
        %r = arith.select %q, %zero, %one : f32""",
        masked(lambda x, i: x[i] <= 0),
    ),
    "in a branch": (
        f"""%r = scf.if %keep -> f32 {{ {READ} scf.yield %v : f32 }}
        else {{ scf.yield %zero : f32 }}""",
        masked(lambda x, i: x[i]),
    ),
    "before a branch": (
        f"""{READ} %r = scf.if %skip -> f32 {{ scf.yield %zero : f32 }}
        else {{ scf.yield %v : f32 }}""",
        masked(lambda x, i: x[i]),
    ),
    "as an index": (
        f"""{READ} %p = arith.cmpf ogt, %v, %zero : f32  %j = arith.index_castui %p : i1 to index
        %u = READ(%x, %j) %r = arith.select %skip, %zero, %u : f32""",
        masked(lambda x, i: x[int(x[i] > 0)]),
    ),
    "in a loop": (
        f"""%r = scf.for %k = %c0 to %c2 step %c1 iter_args(%sum = %zero) -> f32 {{
          {READ} %s = arith.addf %sum, %v : f32  %t = arith.select %skip, %sum, %s : f32
          scf.yield %t : f32 }}""",
        masked(lambda x, i: 2 * x[i]),
    ),
    "after a loop": (
        f"""%s = scf.for %k = %c0 to %c2 step %c1 iter_args(%sum = %zero) -> f32 {{
          {READ} %t = arith.addf %sum, %v : f32  scf.yield %t : f32 }}
        %r = arith.select %skip, %zero, %s : f32""",
        masked(lambda x, i: 2 * x[i]),
    ),
    "through a while loop": (
        f"""{READ} %w:2 = scf.while (%k = %c0, %a = %v) : (index, f32) -> (f32, index) {{
          %more = arith.cmpi ult, %k, %c2 : index  scf.condition(%more) %a, %k : f32, index
        }} do {{ ^bb0(%b: f32, %l: index):
          %m = arith.addi %l, %c1 : index  %d = arith.addf %b, %b : f32
          scf.yield %m, %d : index, f32 }}
        %r = arith.select %skip, %zero, %w#0 : f32""",
        masked(lambda x, i: 4 * x[i]),
    ),
    "asserted in a branch": (
        f"""scf.if %keep {{ %ok = arith.cmpi sge, %at, %c0 : index
          cf.assert %ok, "a negative label is out of bounds" }}
        {READ} %r = arith.select %skip, %zero, %v : f32""",
        masked(lambda x, i: x[i]),
    ),
}
USING = {
    "one of two uses": f"""{READ} %s = arith.select %skip, %zero, %v : f32
        %r = arith.addf %s, %v : f32""",
    "the other arm": f"{READ} %r = arith.select %skip, %v, %zero : f32",
    "a condition": f"""{READ} %p = arith.cmpf ogt, %v, %one : f32
        %r = arith.select %p, %v, %zero : f32""",
    "a branch's condition": f"""{READ} %p = arith.cmpf ogt, %v, %one : f32
        %s = scf.if %p -> f32 {{ scf.yield %one : f32 }} else {{ scf.yield %zero : f32 }}
        %r = arith.select %even, %zero, %s : f32""",
    "two that would hide each other": f"""{READ} %u = READ(%x, %at)
        %p = arith.cmpf uno, %v, %v : f32  %o = arith.cmpf uno, %u, %one : f32
        %q = arith.andi %p, %o : i1  %r = arith.uitofp %q : i1 to f32""",
    "a product with zero": f"""{READ} %m = arith.uitofp %keep : i1 to f32
        %r = arith.mulf %v, %m : f32""",
    "an assertion": f"""{READ} %ok = arith.cmpf ord, %v, %v : f32  cf.assert %ok, "NaN"
        %r = arith.select %skip, %zero, %v : f32""",
    "a search without end": """%j = scf.while (%k = %at) : (index) -> index {
          %v = READ(%x, %k) %more = arith.cmpf ord, %v, %v : f32  scf.condition(%more) %k : index
        } do { ^bb0(%l: index): %m = arith.addi %l, %c1 : index  scf.yield %m : index }
        %n = arith.index_cast %j : index to i32  %r = arith.sitofp %n : i32 to f32""",
}
PLACES = {
    "body": """func.func @main(%x: tensor<Nxf32>, %labels: tensor<?xindex>) -> tensor<?xf32> {
      CONSTANTS %rows = tensor.dim %labels, %c0 : tensor<?xindex>
      %e = tensor.empty(%rows) : tensor<?xf32>
      %y = linalg.map ins(%labels : tensor<?xindex>) outs(%e : tensor<?xf32>)
        (%at: index, %old: f32) { BODY linalg.yield %r : f32 }
      return %y : tensor<?xf32> }""",
    "tensor loop": """func.func @main(%x: tensor<Nxf32>, %labels: tensor<?xindex>)
        -> tensor<?xf32> {
      CONSTANTS %rows = tensor.dim %labels, %c0 : tensor<?xindex>
      %e = tensor.empty(%rows) : tensor<?xf32>
      %y = scf.for %i = %c0 to %rows step %c1 iter_args(%so_far = %e) -> tensor<?xf32> {
        %at = tensor.extract %labels[%i] : tensor<?xindex>  BODY
        %next = tensor.insert %r into %so_far[%i] : tensor<?xf32>  scf.yield %next : tensor<?xf32> }
      return %y : tensor<?xf32> }""",
    "memref loop": """func.func @main(%x: memref<Nxf32>, %labels: memref<?xindex>)
        -> memref<?xf32> {
      CONSTANTS %rows = memref.dim %labels, %c0 : memref<?xindex>
      %y = memref.alloc(%rows) : memref<?xf32>
      scf.for %i = %c0 to %rows step %c1 {
        %at = memref.load %labels[%i] : memref<?xindex>  BODY
        memref.store %r, %y[%i] : memref<?xf32> }
      return %y : memref<?xf32> }""",
}


def compile_in(place, body, size):
    op, kind = ("memref.load", "memref") if "memref" in place else ("tensor.extract", "tensor")
    for index in "%at", "%j", "%k":
        body = body.replace(f"READ(%x, {index})", f"{op} %x[{index}] : {kind}<Nxf32>\n")
    text = PLACES[place].replace("CONSTANTS", CONSTANTS).replace("BODY", f"{TESTS}\n{body}\n")
    return compile_text(text.replace("<Nx", f"<{size}x"))


@pytest.mark.parametrize("case", DISCARDING)
@pytest.mark.parametrize(("place", "size"), [("body", 5), *((place, "?") for place in PLACES)])
def test_a_discarded_read_is_no_error(place, size, case):
    body, value = DISCARDING[case]
    model, x = compile_in(place, body, size), np.float32([0.5, -2, 3, -0.25, 7])
    labels = np.tile([4, -100, 0, 2, 1, -100, 3], 5)
    assert_matches(model.run([x, labels]), [np.float32([value(x, at) for at in labels])])
    for wrong in 5, -1, -101, 2**62:
        with pytest.raises(stickle.Error, match=r"'line \d+': .*out of bounds"):
            model.run([x, np.append(labels, wrong)])
    if size == "?":
        assert_matches(model.run([x[:0], np.full(20, -100)]), [np.zeros(20, np.float32)])
        with pytest.raises(stickle.Error, match="out of bounds"):
            model.run([x[:0], np.int64([-100, 0])])


@pytest.mark.parametrize("case", USING)
@pytest.mark.parametrize("place", PLACES)
def test_a_used_read_is_an_error(place, case):
    model, x = compile_in(place, USING[case], 5), np.float32([0.5, 0, 3, 1, np.nan])
    assert len(model.run([x, np.int64([0, 3])])[0]) == 2
    with pytest.raises(stickle.Error, match="out of bounds"):
        model.run([x, np.int64([0, -100, 3])])


@pytest.mark.parametrize("shape", ["37x6", "?x?"])
def test_negative_log_likelihood(shape):
    rows = shape.split("x")[0]
    model = compile_text(f"""func.func @main(%x: tensor<{shape}xf32>, %labels: tensor<{rows}xi64>)
        -> tensor<f32> {{ {CONSTANTS}
      %start = tensor.splat %zero : tensor<f32>
      %y = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
          iterator_types = ["reduction"]}}
          ins(%labels : tensor<{rows}xi64>) outs(%start : tensor<f32>) {{
      ^bb0(%label: i64, %sum: f32):
        %at = arith.index_cast %label : i64 to index  %i = linalg.index 0 : index  {TESTS}
        %v = tensor.extract %x[%i, %at] : tensor<{shape}xf32>  %n = arith.negf %v : f32
        %loss = arith.select %skip, %zero, %n : f32  %r = arith.addf %sum, %loss : f32
        linalg.yield %r : f32 }} -> tensor<f32>
      return %y : tensor<f32> }}""")
    x, labels = random(37, 6), np.arange(37) % 6
    labels[::3] = -100
    kept = np.flatnonzero(labels != -100)
    assert_matches(model.run([x, labels]), [-x[kept, labels[kept]].sum()])
    with pytest.raises(
        stickle.Error, match=r"linalg.generic 'line \d+': an index is out of bounds"
    ):
        model.run([x, labels - 1])


def test_padding_that_a_body_spells_out():
    model = compile_text(f"""func.func @main(%x: tensor<40xf32>, %n: index) -> tensor<44xf32> {{
      {CONSTANTS}
      %y = tensor.generate {{ ^bb0(%i: index):
        %at = arith.subi %i, %c2 : index  %v = tensor.extract %x[%at] : tensor<40xf32>
        %inside = arith.cmpi ult, %at, %n : index  %r = arith.select %inside, %v, %zero : f32
        tensor.yield %r : f32 }} : tensor<44xf32>
      return %y : tensor<44xf32> }}""")
    x = random(40)
    assert_matches(model.run([x, np.int64(40)]), [np.pad(x, 2)])
    with pytest.raises(stickle.Error, match="out of bounds"):
        model.run([x, np.int64(41)])


def test_the_running_result_may_decide_what_is_read():
    """Each row takes the first entry of the table that is not zero, and then follows it."""
    model = compile_text("""func.func @main(%table: tensor<?xindex>, %keys: tensor<3x4xindex>)
        -> (tensor<3xindex>, tensor<3xindex>) {
      %c0 = arith.constant 0 : index  %start = tensor.splat %c0 : tensor<3xindex>
      %first = linalg.reduce ins(%keys : tensor<3x4xindex>) outs(%start : tensor<3xindex>)
        dimensions = [1] (%key: index, %found: index) {
        %v = tensor.extract %table[%key] : tensor<?xindex>
        %none = arith.cmpi eq, %found, %c0 : index  %r = arith.select %none, %v, %found : index
        linalg.yield %r : index }
      %last = linalg.reduce ins(%keys : tensor<3x4xindex>) outs(%first : tensor<3xindex>)
        dimensions = [1] (%key: index, %state: index) {
        %r = tensor.extract %table[%state] : tensor<?xindex>  linalg.yield %r : index }
      return %first, %last : tensor<3xindex>, tensor<3xindex> }""")
    table, keys = np.int64([0, 2, 3, 1]), np.int64([[0, 1, 99, -5], [3, 99, 0, 0], [0, 0, 0, 2]])
    assert_matches(model.run([table, keys]), np.int64([[2, 1, 3], [3, 2, 1]]))
    for inputs in [table, keys[:, ::-1]], [np.int64([0, 2, 3, 4]), keys]:
        with pytest.raises(stickle.Error, match="out of bounds"):
            model.run(inputs)


def test_a_loop_may_read_ahead():
    model = compile_text(f"""func.func @main(%x: tensor<?xf32>, %n: index) -> f32 {{ {CONSTANTS}
      %first = tensor.extract %x[%c0] : tensor<?xf32>
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero, %v = %first) -> (f32, f32) {{
        %j = arith.addi %i, %c1 : index  %ahead = tensor.extract %x[%j] : tensor<?xf32>
        %s = arith.addf %sum, %v : f32  scf.yield %s, %ahead : f32, f32 }}
      return %r#0 : f32 }}""")
    for count in 0, 1, 6:
        x = random(count)
        assert_matches(model.run([x, np.int64(count)]), [x.sum()])
        with pytest.raises(stickle.Error, match="out of bounds"):
            model.run([x, np.int64(count + 1)])


@pytest.mark.parametrize(
    ("op", "value", "message"),
    [
        ("arith.divsi %n, %k : index", 7, "division by zero"),
        ("arith.remui %n, %k : index", 0, "division by zero"),
        ("tensor.dim %x, %axis : tensor<?xf32>", 3, "out of bounds"),
    ],
)
def test_other_discarded_errors(op, value, message):
    model = compile_text(f"""func.func @main(%x: tensor<?xf32>, %n: index, %k: index, %skip: i1)
        -> index {{ {CONSTANTS}
      %axis = arith.subi %k, %c1 : index  %v = {op}
      %r = arith.select %skip, %c2, %v : index  return %r : index }}""")

    def run(k, skip):
        return model.run([random(3), np.int64(7), np.int64(k), np.bool_(skip)])[0]

    assert (run(1, False), run(0, True)) == (value, 2)
    with pytest.raises(stickle.Error, match=message):
        run(0, False)


def test_a_model_cannot_excuse_its_own_reads():
    model = compile_text("""func.func @main(%x: tensor<4xf32>, %i: index) -> f32 {
      %v = tensor.extract %x[%i] {nn.in_bounds} : tensor<4xf32>  return %v : f32 }""")
    with pytest.raises(stickle.Error, match="out of bounds"):
        model.run([random(4), np.int64(4)])
