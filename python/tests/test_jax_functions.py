"""`anystride.jax` against `jax.numpy`, under each transformation."""

import functools

import anystride.jax
import jax
import jax.numpy as jnp
import numpy as np
import opt_einsum
import pytest
from libraries import DTYPES, assert_equal, exact, put
from strategies import small_integers

EQUATIONS = [
    ("ij,jk->ki", [(2, 3), (3, 4)]),
    ("iij,jkl->k", [(2, 2, 3), (1, 2, 4)]),
    ("...i,...ij,j->...", [(2, 1, 2), (3, 2, 4), (4,)]),
]


@pytest.fixture(params=["jax-cpu", pytest.param("jax-gpu", marks=pytest.mark.gpu)])
def arrays(request):
    """Makes arrays of whole numbers, whose products are exact, on each device."""
    return lambda *shapes, dtype=np.float64: [
        put(request.param, small_integers(i, shape, dtype)) for i, shape in enumerate(shapes)
    ]


def assert_same(results, ours, theirs, *operands):
    """Compares all that `results` makes of two functions. One compilation for each keeps the tests quick."""
    got, expected = (jax.jit(functools.partial(results, function))(*operands) for function in (ours, theirs))
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-12, strict=True), got, expected)


def transformed(function, *operands):
    def loss(*operands):
        return jnp.square(function(*operands)).sum().real

    def scanned(x):
        return jax.lax.scan(lambda total, y: (total + loss(*first, x * y), y), 0.0, jnp.arange(3.0))[0]

    *first, last = operands
    stack, all_of = jnp.stack([last, 2 * last], axis=-1), tuple(range(len(operands)))
    return {
        "grad": jax.grad(loss, all_of)(*operands),
        "jvp": jax.jvp(function, operands, tuple(x + 1 for x in operands)),
        "vmap": jax.vmap(function, (*[None] * len(first), -1))(*first, stack),
        "second": jax.jvp(jax.grad(loss), operands, operands),
        "hessian": None if jnp.iscomplexobj(operands[0]) else jax.hessian(loss)(*operands),
        "scan": jax.grad(scanned)(last),
    }


@pytest.mark.parametrize(("equation", "shapes"), EQUATIONS)
def test_einsum_agrees_under_each_transformation(arrays, equation, shapes):
    ours, theirs = (functools.partial(einsum, equation) for einsum in (anystride.jax.einsum, jnp.einsum))
    assert_same(transformed, ours, theirs, *arrays(*shapes))


@pytest.mark.parametrize(
    ("equation", "names", "conj"),
    [("ij,jk", "c16 c16", (True, False)), ("iij,jk->k", "f8 c16", (True, True)), ("ij,jk,kl", "c16 f8 c16", (0, 0, 1))],
)
def test_complex_and_mixed_operands_have_jaxs_gradients(arrays, equation, names, conj):
    terms = equation.partition("->")[0].split(",")
    operands = [arrays(*[[3] * len(x) for x in terms], dtype=dtype)[i] for i, dtype in enumerate(names.split())]

    def theirs(*operands):
        return jnp.einsum(equation, *(x.conj() if flag else x for x, flag in zip(operands, conj)))

    assert_same(transformed, functools.partial(anystride.jax.einsum, equation, conj=conj), theirs, *operands)


def test_masks_numbers_and_narrow_factors_are_promoted_with_gradients(arrays):
    def results(einsum, x, weight):
        return jax.value_and_grad(lambda x, w: einsum("ij,ij,jk,->", x, x > 0, w, 2.0), (0, 1))(x, weight)

    (x,), (weight,) = arrays((2, 3), dtype=jnp.bfloat16), arrays((3, 4), dtype=np.float32)
    ours = jax.jit(functools.partial(results, anystride.jax.einsum))(x, weight)
    for got, expected in zip(*map(jax.tree.leaves, (ours, results(jnp.einsum, x, weight)))):
        assert got.dtype == expected.dtype and (got == expected).all()


@pytest.mark.parametrize(("activation", "theirs"), [(None, lambda x: x), ("gelu_tanh", jax.nn.gelu)])
def test_linear_agrees_under_each_transformation(arrays, activation, theirs):
    ours = functools.partial(anystride.jax.linear, activation=activation)
    assert_same(transformed, ours, lambda x, w, b: theirs(x @ w.T + b), *arrays((2, 3), (4, 3), (4,)))


@pytest.mark.parametrize("keywords", [{"optimize": [(1, 2), (0, 1)]}, {"max_bytes": 300}, {"max_bytes": 3e2}], ids=str)
def test_a_path_and_a_bound_change_no_value(arrays, keywords):
    def results(einsum, *operands):
        return einsum(*operands), jax.grad(lambda *operands: einsum(*operands).sum(), (0, 1))(*operands)

    ours = functools.partial(anystride.jax.einsum, "ij,jk,kl", **keywords)
    assert_same(results, ours, lambda a, b, c: a @ b @ c, *arrays((9, 8), (8, 7), (7, 10)))


def test_the_other_functions_agree_without_jit_and_serve_opt_einsum(arrays):
    a, b = arrays((2, 3, 4), (4, 3))
    assert_equal(anystride.jax.matmul(a, b), a @ b)
    assert_equal(anystride.jax.tensordot(a, b, ([1], [1])), jnp.tensordot(a, b, ([1], [1])))
    assert_equal(anystride.jax.einsum(a, [0, 1, 99], b, [99, 1]), jnp.einsum("abk,kb", a, b))
    assert_equal(opt_einsum.contract("aik,kj->jai", a, b, backend="anystride.jax"), jnp.einsum("aik,kj->jai", a, b))
    assert anystride.jax.matmul(a[:0], b).shape == (0, 3, 3)
    assert anystride.jax.matmul(a.astype(jnp.bfloat16), b.astype(jnp.float32)).dtype == jnp.float32


def test_every_dtype_reaches_the_handler(arrays):
    operands = [arrays((3, 4), dtype=dtype)[0] for dtype in DTYPES]
    results = jax.jit(lambda operands: [anystride.jax.matmul(x, x.T) for x in operands])(operands)
    for x, result in zip(map(np.asarray, operands), results):
        assert_equal(result, (exact(x) @ exact(x).T).astype(x.dtype))


def test_shard_map_sums_the_gradient_of_a_shared_operand(arrays):
    x, weight = map(np.asarray, operands := arrays((4, 3), (3, 5)))
    devices = jax.devices(operands[0].device.platform)[:2]
    mesh = jax.sharding.Mesh(devices, ("rows",))

    def results(matmul, *operands):
        sharded = jax.shard_map(matmul, mesh=mesh, in_specs=(jax.P("rows"), jax.P()), out_specs=jax.P("rows"))
        return sharded(*operands), jax.grad(lambda *operands: jnp.square(sharded(*operands)).sum(), (0, 1))(*operands)

    assert_same(results, anystride.jax.matmul, jnp.matmul, x, weight)


def test_a_bad_call_is_refused_while_it_is_traced_or_else_by_the_handler():
    x = jnp.ones((2, 3))
    for error, message, function in [
        (ValueError, "extents of label `j`", lambda x: anystride.jax.einsum("ij,jk", x, x)),
        (ValueError, "last extent", lambda x: anystride.jax.matmul(x, x)),
        (ValueError, "activation", lambda x: anystride.jax.linear(x, x, None, "tanh")),
        (ValueError, "bias", lambda x: anystride.jax.linear(x, x, jnp.ones((3, 2, 2)))),
        (ValueError, "complex", lambda x: anystride.jax.linear(x, 1j * x, None, "relu")),
    ]:
        with pytest.raises(error, match=message):
            jax.eval_shape(function, x)
    integers = x.astype(jnp.int32)
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="take only Relu"):
        anystride.jax.linear(integers, integers, None, "gelu").block_until_ready()


@pytest.mark.gpu
def test_a_large_product_and_a_network_take_their_scratch_from_xla():
    a, b = (small_integers(i, (2048, 2048), np.float32) for i in range(2))
    x, y = put("jax-gpu", a), put("jax-gpu", b)
    assert_equal(jax.jit(anystride.jax.matmul)(x, y), a @ b)
    network = jax.jit(lambda x, y: anystride.jax.einsum("ij,jk,ik->i", x, y, x, max_bytes=5e6))
    assert_equal(network(x, y), (a @ b * a).sum(1))
