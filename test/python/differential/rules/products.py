"""Matrix products, attention and recurrent layers."""

import numpy as np

from ..graph import RUNS, on_run, require, smallest
from ..growth import rule
from ..operands import (
    AWKWARD,
    LARGE,
    SMALL,
    divisor,
    require_filled,
    shape_tensor,
    size,
    weights,
    width,
    with_list,
)
from .elementwise import activation


@rule(12, "f", range(1, 6))
def matmul(g, x):
    batch = [g.pick(1, extent) for extent in x.shape[:-2]] if g.chance(0.3) else []
    other = size(g, AWKWARD) if g.chance(0.3) else width(g)
    if x.rank > 1 and g.chance(0.15):
        return g.op("MatMul", weights(g, [*batch, other, x.shape[-2]], 0.3), x)
    shape = [x.shape[-1]] if g.chance(0.07) else [*batch, x.shape[-1], other]
    product = g.op("MatMul", x, weights(g, shape, 0.3))
    return g.op("Add", product, weights(g, product.shape[-1:])) if g.chance(0.4) else product


@rule(8, "f", [2])
def gemm(g, x):
    trans_a, trans_b = g.pick(0, 0, 1), g.pick(0, 1)
    rows, inner, columns = x.shape[trans_a], x.shape[1 - trans_a], width(g)
    b = weights(g, [columns, inner] if trans_b else [inner, columns], 0.3)
    c = weights(g, g.pick([columns], [columns], [], [rows, 1], [rows, columns]))
    factors = {"alpha": g.pick(None, None, 0.5), "beta": g.pick(None, None, -2.0)}
    return g.op("Gemm", x, b, g.pick(c, c, None), transA=trans_a, transB=trans_b, **factors)


@rule(4, "f", range(2, 5))
def einsum(g, x):
    require_filled(x)  # ONNX Runtime divides by an empty size.
    letters = "abcd"[: x.rank]
    sizes = dict(zip(letters, x.shape, strict=True)) | {"z": g.pick(*AWKWARD)}
    other = g.random.sample(list(sizes), g.random.randint(1, x.rank))
    kept = [letter for letter in sizes if letter in [*letters, *other] and g.chance(0.7)]
    equation = f"{letters},{''.join(other)}->{''.join(g.random.sample(kept, len(kept)))}"
    return g.op("Einsum", x, weights(g, [sizes[letter] for letter in other]), equation=equation)


@rule(5, "f", [3])
def attention(g, x):
    batch, length, features = x.shape
    heads, depth = g.pick(1, 2, 3), g.pick(4, 8, 13, 32, 64)
    memory = x if g.chance(0.7) else g.input([batch, size(g, AWKWARD + LARGE[:3]), features])
    keys, scale = memory.shape[1], max(smallest(features), 16) ** -0.5

    def project(source, permutation):
        flat = g.op("MatMul", source, weights(g, [features, heads * depth], scale))
        shape = shape_tensor(g, [*source.shape[:2], heads, depth])
        return g.op("Transpose", g.op("Reshape", flat, shape), perm=permutation)

    scores = g.op("MatMul", project(x, [0, 2, 1, 3]), project(memory, [0, 2, 3, 1]))
    scores = g.op(g.pick("Mul", "Div"), scores, g.pick(0.5, 2.0))
    mask = g.pick([batch, 1, 1, keys], [length, keys], [1, heads, length, keys])
    if g.chance(0.4):
        scores = g.op("Add", scores, weights(g, mask))
    elif g.chance(0.7):
        hidden = g.constant(g.pick(-1e4, -np.inf), x.dtype)
        scores = g.op("Where", weights(g, mask, dtype=bool), scores, hidden)
    shares = g.op("Softmax", scores, axis=g.pick(-1, -1, -1, 3, 2))
    if g.chance(0.3):
        shares = g.op("Where", g.op("IsNaN", shares), g.constant(0, x.dtype), shares)
    mixed = g.op("MatMul", shares, project(memory, [0, 2, 1, 3]))
    return g.op("Reshape", g.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])


@rule(2, "f", [3])
def recurrent(g, x):
    op_type, gates = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = g.pick("forward", "forward", "reverse", "bidirectional")
    ways, hidden = 1 + (direction == "bidirectional"), g.pick(1, 5, 8, 17, 32, 70)
    require_filled(x)
    limits = [(on_run(x.shape[0], run), on_run(x.shape[1], run)) for run in range(RUNS)]
    lengths = g.given(
        [g.numbers.integers(1, steps + 1, batch) for steps, batch in limits], np.int32
    )
    operands = [
        weights(g, [ways, gates * hidden, x.shape[2]], 0.2),
        weights(g, [ways, gates * hidden, hidden], 0.2),
        g.pick(None, weights(g, [ways, 2 * gates * hidden])),
        lengths if g.chance(0.3) else None,
        g.pick(None, weights(g, [ways, x.shape[1], hidden])),
    ]
    attributes = {"hidden_size": hidden, "direction": direction}
    if op_type == "GRU":
        attributes["linear_before_reset"] = g.pick(0, 1)
    return g.pick(*g.op(op_type, x, *operands, results=2, **attributes))


@rule(3, "f", [2, 3])
def feed_forward(g, x):
    """Two products around an activation or a gate, and a residual."""
    features, hidden = x.shape[-1], width(g)

    def project(source, columns):
        scale = max(smallest(source.shape[-1]), 1) ** -0.5
        product = g.op("MatMul", source, weights(g, [source.shape[-1], columns], scale))
        return g.op("Add", product, weights(g, [columns])) if g.chance(0.7) else product

    inner = activation(g, project(x, hidden))
    if g.chance(0.3):
        inner = g.op("Mul", inner, project(x, hidden))
    return g.op("Add", project(inner, features), x)


@rule(3, "f", range(2, 5))
def scaled_product(g, x):
    """Scales and shifts that can be folded into the weights, and ones along another axis."""
    y = g.op("MatMul", x, weights(g, [x.shape[-1], g.pick(x.shape[-2], *AWKWARD)], 0.3))
    for _ in range(g.pick(1, 2, 3)):
        shape = g.pick(y.shape[-1:], y.shape[-1:], [y.shape[-2], 1], [1], y.shape[-2:])
        y = g.op(g.pick("Mul", "Mul", "Add", "Sub"), *g.random.sample([y, weights(g, shape)], 2))
    return y


@rule(2, "f", range(2, 6))
def product_with_earlier(g, x):
    """Neither factor is a weight, and one may be the other's transpose."""
    other = g.pick(*(v for v in [x, *g.values] if (v.shape, v.dtype) == (x.shape, x.dtype)))
    swapped = g.op("Transpose", other, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return g.op("MatMul", *g.random.sample([x, swapped], 2))


@rule(2, "i", range(1, 5))
def integer_matmul(g, x):
    return g.op("MatMul", x, weights(g, [x.shape[-1], g.pick(*AWKWARD)], dtype=x.dtype))


@rule(3, "f", [4])
def attention_operator(g, x):
    require_filled(x)
    batch, heads, length, depth = x.shape
    shared, keys = divisor(g, heads), g.pick(length, size(g, AWKWARD))
    require(smallest(keys) > 0)
    k, v = (g.input([batch, shared, keys, last]) for last in (depth, g.pick(depth, 5)))
    attributes = {"is_causal": g.pick(0, 1), "softcap": g.pick(None, 2.0)}
    if g.chance(0.5):
        mask = g.pick(None, weights(g, [length, keys]))
        return g.op("Attention", x, k, v, mask, scale=g.pick(None, 0.2), **attributes)
    past = size(g, SMALL)
    caches = [g.input([batch, shared, past, own.shape[-1]]) for own in (k, v)]
    return g.pick(*g.op("Attention", x, k, v, None, *caches, results=3, **attributes))


@rule(1, "f", [3])
def fourier_transform(g, x):
    require_filled(x)
    require(max(array.size for array in x.arrays) < 5000)
    signal = with_list(g, "Unsqueeze", x, 13, "axes", [3])
    return g.op("DFT", signal, onesided=g.pick(0, 1))
