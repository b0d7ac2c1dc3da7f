"""Random programs of launches, views and control flow, against NumPy's value semantics.

A tensor that is overwritten while something still needs it, or a slot that is reused too early,
changes the result.
"""

import itertools
import random

import numpy as np
import pytest

import stickle
from oracle import assert_matches

T = "tensor<?xi32>"


def kernel(name, element):
    """Sets out[i] from %x = a[i % size] and %old = out[i]."""
    return f"""
    func.func private @{name}(%a: !llvm.ptr, %size: index, %k: i32, %out: !llvm.ptr,
                              %begin: index, %end: index, %scratch: !llvm.ptr) {{
      %one = arith.constant 1 : index
      scf.for %i = %begin to %end step %one {{
        %j = arith.remui %i, %size : index
        %i32 = arith.index_cast %i : index to i32
        %j32 = arith.index_cast %j : index to i32
        %from = llvm.getelementptr %a[%j32] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        %to = llvm.getelementptr %out[%i32] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        %x = llvm.load %from : !llvm.ptr -> i32
        %old = llvm.load %to : !llvm.ptr -> i32
        %scaled = arith.muli %x, %k : i32
        %new = arith.addi %scaled, {element} : i32
        llvm.store %new, %to : i32, !llvm.ptr
      }}
      return
    }}"""


class Program:
    """Each method appends MLIR and returns a step that does the same to a dict of arrays."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.numbers = itertools.count()

    def names(self, count):
        return [f"%v{next(self.numbers)}" for _ in range(count)]

    def emit(self, text):
        [name] = self.names(1)
        self.lines.append(f"{name} = {text}")
        return name

    def size(self, tensor):
        return self.emit(f"tensor.dim {tensor}, %c0 : {T}")

    def pick(self, scope):
        """Mostly recent tensors, so that many die young."""
        return scope[-1 - min(int(self.random.expovariate(0.5)), len(scope) - 1)]

    def launch(self, name, source, destination, kind=T):
        k = self.random.randrange(3, 1000, 2)
        operands = f"{source}, {self.size(source)}, {self.emit(f'arith.constant {k} : i32')}"
        items = self.emit(f"tensor.dim {destination}, %c0 : {kind}")
        return np.int32(k), self.emit(
            f"nn.launch @{name} items {items} scratch %c0 cost %c1 "
            f"ins({operands} : {T}, index, i32) outs({destination} : {kind}) -> {kind}"
        )

    def fresh(self, scope):
        source, like, extra = self.pick(scope), self.pick(scope), self.random.choice([0, 0, 1])
        size = self.emit(f"arith.addi {self.size(like)}, %c{extra} : index")
        k, result = self.launch("write", source, self.emit(f"tensor.empty({size}) : {T}"))
        scope.append(result)

        def run(values):
            size = len(values[like]) + extra
            values[result] = np.resize(values[source], size) * k + np.arange(size, dtype=np.int32)

        return run

    def fixed(self, scope):
        source = self.pick(scope)
        k, written = self.launch("write", source, "%shared", "tensor<3xi32>")
        result = self.emit(f"nn.view {written} at %c0 [%c3] : tensor<3xi32> to {T}")
        scope.append(result)
        ramp = np.arange(3, dtype=np.int32)
        return lambda values: values.update({result: np.resize(values[source], 3) * k + ramp})

    def update(self, scope):
        source, old = self.pick(scope), self.pick(scope)
        k, result = self.launch("update", source, old)
        scope.append(result)
        return lambda v: v.update({result: np.resize(v[source], len(v[old])) * k + v[old]})

    def view(self, scope):
        source, cut, skip = self.pick(scope), self.random.randint(0, 1), self.random.randint(0, 1)
        whole = self.size(source)
        size = whole
        if cut:
            size = self.emit(f"arith.subi {whole}, %c1 : index")
            size = self.emit(f"arith.maxsi {size}, %c1 : index")
        offset = self.emit(f"arith.subi {whole}, {size} : index") if skip else "%c0"
        result = self.emit(f"nn.view {source} at {offset} [{size}] : {T} to {T}")
        scope.append(result)

        def run(values):
            size = max(len(values[source]) - cut, 1)
            values[result] = values[source][-size:] if skip else values[source][:size]

        return run

    def low_bits(self, tensor):
        """An index from 0 to 3 that depends on the tensor's data."""
        first = self.emit(f"tensor.extract {tensor}[%c0] : {T}")
        bits = self.emit(f"arith.index_cast {first} : i32 to index")
        return self.emit(f"arith.andi {bits}, %c3 : index")

    def block(self, scope, depth, results, steps=None):
        """Returns the names of the results, and a function that computes them."""
        kinds = [self.fresh, self.fixed, self.update, self.update, self.view]
        if depth < 2:
            kinds += [lambda s, f=f: f(s, depth + 1) for f in (self.branch, self.loop, self.repeat)]
        scope = list(scope)
        count = steps or self.random.randint(0, 4)
        body = [self.random.choice(kinds)(scope) for _ in range(count)]
        picked = [self.pick(scope) for _ in range(results)]

        def run(values):
            for step in body:
                step(values)
            return [values[name] for name in picked]

        return ", ".join(picked), run

    def carried(self, scope):
        count = self.random.randint(1, 3)
        return self.names(count), [self.pick(scope) for _ in range(count)], ", ".join([T] * count)

    def branch(self, scope, depth):
        decider, (results, _, types) = self.pick(scope), self.carried(scope)
        condition = self.emit(f"arith.cmpi ult, {self.low_bits(decider)}, %c2 : index")
        self.lines.append(f"{', '.join(results)} = scf.if {condition} -> ({types}) {{")
        branches = []
        for ending in ("} else {", "}"):
            yielded, run = self.block(scope, depth, len(results))
            self.lines.append(f"scf.yield {yielded} : {types} {ending}")
            branches.append(run)
        scope += results
        return lambda v: v.update(zip(results, branches[(v[decider][0] & 3) // 2](v), strict=True))

    def loop(self, scope, depth):
        decider, (results, inits, types) = self.pick(scope), self.carried(scope)
        trips, (counter, *inner) = self.low_bits(decider), self.names(1 + len(inits))
        bound = ", ".join(map("{} = {}".format, inner, inits))
        self.lines.append(
            f"{', '.join(results)} = scf.for {counter} = %c0 to {trips} step %c1 "
            f"iter_args({bound}) -> ({types}) {{"
        )
        yielded, body = self.block(scope + inner, depth, len(inits))
        self.lines.append(f"scf.yield {yielded} : {types} }}")
        scope += results

        def run(values):
            state = [values[name] for name in inits]
            for _ in range(values[decider][0] & 3):
                state = body(values | dict(zip(inner, state, strict=True)))
            values.update(zip(results, state, strict=True))

        return run

    def repeat(self, scope, depth):
        decider, (_, inits, types) = self.pick(scope), self.carried(scope)
        results, _, result_types = self.carried(scope)
        trips = self.low_bits(decider)
        last, left, *first_half = self.names(2 + len(inits))
        again, *second_half = self.names(1 + len(results))
        bound = ", ".join(map("{} = {}".format, first_half, inits))
        self.lines.append(
            f"{last}, {', '.join(results)} = scf.while ({left} = {trips}, {bound}) "
            f": (index, {types}) -> (index, {result_types}) {{"
        )
        passed, before = self.block(scope + first_half, depth, len(results))
        more = self.emit(f"arith.cmpi ne, {left}, %c0 : index")
        arguments = ", ".join(f"{name}: {T}" for name in second_half)
        self.lines.append(f"scf.condition({more}) {left}, {passed} : index, {result_types}")
        self.lines.append(f"}} do {{ ^body({again}: index, {arguments}):")
        yielded, after = self.block(scope + second_half, depth, len(inits))
        fewer = self.emit(f"arith.subi {again}, %c1 : index")
        self.lines.append(f"scf.yield {fewer}, {yielded} : index, {types} }}")
        scope += results

        def run(values):
            state = [values[name] for name in inits]
            for left in range(values[decider][0] & 3, -1, -1):
                state = before(values | dict(zip(first_half, state, strict=True)))
                if left:
                    state = after(values | dict(zip(second_half, state, strict=True)))
            values.update(zip(results, state, strict=True))

        return run


def check_programs(seed, folder):
    """Twenty programs share a model, which makes one compilation serve them all."""
    program = Program(seed)
    blocks = [program.block(["%weights", "%x", "%y"], 0, 4, steps=8) for _ in range(20)]
    types = ", ".join([T] * 4 * len(blocks))
    indices = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(4))
    body = "\n".join(program.lines)
    path = folder / "programs.mlir"
    path.write_text(f"""
        {kernel("write", "%i32")}
        {kernel("update", "%old")}
        func.func @main(%x: {T}, %y: {T}) -> ({types}) {{
          {indices}
          %shared = tensor.empty() : tensor<3xi32>
          %constant = arith.constant dense<[7, 2, 5]> : tensor<3xi32>
          %weights = nn.view %constant at %c0 [%c3] : tensor<3xi32> to {T}
          {body}
          return {", ".join(names for names, _ in blocks)} : {types}
        }}""")
    model = stickle.compile(path)
    for sizes in [(1, 2), (40, 17), (5, 3000), (2, 1), (33, 33), (9, 4)]:
        x, y = (np.random.randint(-1000, 1000, size, np.int32) for size in sizes)
        values = {"%x": x.copy(), "%y": y.copy(), "%weights": np.int32([7, 2, 5])}
        expected = [result for _, run in blocks for result in run(values)]
        assert_matches([*model.run([x, y]), x, y], [*expected, values["%x"], values["%y"]])


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(seed, tmp_path):
    check_programs(seed, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4, 100))
def test_many_random_programs(seed, tmp_path):
    check_programs(seed, tmp_path)
