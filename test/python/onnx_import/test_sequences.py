"""Sequences, as PyTorch exports Python's lists."""

import numpy as np
import pytest

import stickle
from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime

NUMBERS = {"zero": np.int64(0), "one": np.int64(1), "end": np.int64(-1)}


def compare(graph, *input_sets, **initializers):
    return check(parse(graph, **NUMBERS, **initializers), *input_sets, oracle=run_onnxruntime)


def test_sequences_of_known_length_vanish():
    graph = """(float[3,N] x) => (y, last, n) {
        rows = SplitToSequence<keepdims=0>(x)
        last = SequenceAt(rows, end)
        doubled = Add(last, last)
        more = SequenceInsert(rows, doubled, zero)
        n = SequenceLength(more)
        y = ConcatFromSequence<axis=1, new_axis=1>(more)
    }"""
    compare(graph, {"x": random(3, 5)})


def test_a_loop_appends_to_a_list():
    graph = """(float[T,B,4] x, int64 n) => (stacked, joined, last) {
        nothing = SequenceEmpty()
        start = Gather(x, zero)
        h, all = Loop(n, "", start, nothing) <body = step
            (int64 i, bool c, float[B,4] old, seq(float[B,4]) list) =>
            (bool d, float[B,4] new, seq(float[B,4]) longer) {
            d = Identity(c)
            row = Gather(x, i)
            mixed = MatMul(old, w)
            sum = Add(row, mixed)
            new = Tanh(sum)
            longer = SequenceInsert(list, new)
        }>
        stacked = ConcatFromSequence<axis=1, new_axis=1>(all)
        joined = ConcatFromSequence<axis=-1>(all)
        last = SequenceAt(all, end)
    }"""
    inputs = [{"x": random(n, batch, 4), "n": np.array(n)} for n, batch in [(1, 2), (37, 3)]]
    compiled = compare(graph, *inputs, w=random(4, 4) / 3)
    with pytest.raises(stickle.Error, match="ConcatFromSequence 'stacked': the sequence is empty"):
        compiled.run(inputs[0] | {"n": np.array(0)})


def test_a_branch_keeps_some_ragged_parts():
    graph = """(float[2,N] x, int64[P] sizes, bool[P] keeps) => (y, count) {
        parts = SplitToSequence<axis=1>(x, sizes)
        n = SequenceLength(parts)
        first = SequenceConstruct(x)
        kept = Loop(n, "", first) <body = step
            (int64 i, bool c, seq(float[2,?]) list) => (bool d, seq(float[2,?]) next) {
            d = Identity(c)
            keep = Gather(keeps, i)
            next = If(keep) <
                then_branch = a () => (seq(float[2,?]) longer) {
                    part = SequenceAt(parts, i)
                    longer = SequenceInsert(list, part, zero)
                },
                else_branch = b () => (seq(float[2,?]) same) { same = Identity(list) }>
        }>
        count = SequenceLength(kept)
        y = ConcatFromSequence<axis=1>(kept)
    }"""
    cases = [([3, 0, 1, 5], [1, 1, 0, 1]), ([2], [0]), ([1] * 20, [1] * 20)]
    inputs = [
        {"x": random(2, sum(sizes)), "sizes": np.int64(sizes), "keeps": np.bool_(keeps)}
        for sizes, keeps in cases
    ]
    compiled = compare(graph, *inputs)
    for wrong in [3, 0, 1, 6], [3, 0, 1, 4], [3, -1, 2, 5]:
        with pytest.raises(stickle.Error, match="SplitToSequence 'parts'"):
            compiled.run(inputs[0] | {"sizes": np.int64(wrong)})


@pytest.mark.parametrize("rows", ["7", "N"])
def test_positions_that_arrive_at_run_time(rows):
    graph = f"""(int32[{rows},2] x, int64 i) => (part, y) {{
        parts = SplitToSequence(x, three)
        part = SequenceAt(parts, i)
        fewer = SequenceErase(parts, i)
        more = SequenceInsert(fewer, x, one)
        y = ConcatFromSequence<axis=0>(more)
    }}"""
    inputs = [{"x": random(7, 2, dtype=np.int32), "i": np.array(i)} for i in (0, 1, 2, -1, -3)]
    compiled = compare(graph, *inputs, three=np.int64(3))
    with pytest.raises(stickle.Error, match="'part': position 3 is outside a sequence of 3"):
        compiled.run(inputs[0] | {"i": np.array(3)})


def test_pytorchs_unbind():
    graph = """(float[N,3] x) => (y) {
        rows = SplitToSequence<keepdims=0>(x, one)
        y = SequenceAt(rows, end)
    }"""
    compare(graph, {"x": random(4, 3)})


def test_parts_of_one_constant_size_can_be_shapes():
    """PyTorch splits the counts of `repeat_interleave` in this way."""
    graph = """(float[1] x, int64[N] counts) => (y) {
        n = Shape(counts)
        ones = ConstantOfShape<value=int64[1] {1}>(n)
        parts = SplitToSequence(counts, ones)
        last = SequenceAt(parts, end)
        y = Expand(x, last)
    }"""
    compare(graph, {"x": random(1), "counts": np.int64([2, 5, 3])})


@pytest.mark.parametrize("given", [None, [], [np.float32(7), np.float32(8)]])
def test_a_loop_that_starts_from_an_optional_sequence(given):
    graph = """(int64 n, optional(seq(float)) start) => (seq(float[]) y) {
        y = Loop(n, , start) <body = b (int64 i, bool go, optional(seq(float)) s) => (on, next) {
            on = Identity(go)
            has = OptionalHasElement(s)
            sofar = If(has) <
                then_branch = t () => (p) { p = OptionalGetElement(s) },
                else_branch = e () => (q) { q = SequenceConstruct(first) }
            >
            length = Add(i, lengths)
            piece = Expand(first, length)
            next = SequenceInsert(sofar, piece)
        }>
    }"""
    model = compile_model(parse(graph, first=np.float32(5), lengths=[1]))
    appended = [np.full(length, 5, np.float32) for length in (1, 2, 3)]
    start = [np.float32(5)] if given is None else given
    assert_matches(model.run([3, given])[0], start + appended, 0)
    with pytest.raises(stickle.Error, match="output 'y' has no value"):
        model.run([0, None])
