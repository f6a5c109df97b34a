"""`spargo.jax` against the same sums on dense arrays, and JAX's arrays as operands."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal

import spargo
import spargo.jax as sparse

jax.config.update("jax_enable_x64", True)
SHAPES = [(5, 8), (8, 5), (5, 5), (8, 8), (4, 5), (3, 4), (5, 4)]
# Unsorted, with a repeat, an empty row and padding.
EDGES = np.array([[2, 0, -1, 2, 0, 2, 9], [1, 3, -1, 0, 1, 1, 0]])
IS_EDGE = np.array([1, 1, 0, 1, 1, 1, 0], bool)


@pytest.fixture(autouse=True)
def on_device(device):
    with jax.default_device(jax.devices(device)[0]):
        yield


def random(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    values = 4 * rng.normal(size=shape) + (4j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else 0)
    return (abs(values) if np.dtype(dtype).kind == "u" else values).astype(dtype)


def stored(dense, format):
    if format == "csr":
        return sparse.CSR.from_scipy(sp.csr_array(dense))
    if format == "csc":
        return sparse.CSR.from_scipy(sp.csr_array(dense.T)).T
    edges = np.array(dense.nonzero())[:, ::-1]
    return sparse.from_edge_index(edges, dense[*edges], shape=dense.shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "float32", "float64", "complex64", "complex128"])
def test_products(shape, dtype):
    dense = random(shape, dtype) * (random(shape, float, 1) > 0)
    cases = [
        (transpose, random((shape[not transpose], *width), dtype, 2))
        for transpose in (False, True)
        for width in [(), (1,), (3,), (4,)]
    ]
    matrices = [stored(dense, format) for format in ("csr", "csc", "coo")]
    products = jax.jit(
        lambda matrices: [
            [
                (sparse.csr_matvec if b.ndim == 1 else sparse.csr_matmat)(a, b, transpose=transpose)
                for transpose, b in cases
            ]
            for a in matrices
        ]
    )
    for results in products(matrices):
        for found, (transpose, b) in zip(results, cases, strict=True):
            assert_allclose(found, (dense.T if transpose else dense) @ b, atol=1e-4, strict=True)


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
@pytest.mark.parametrize(("dtype", "width"), [("float64", ()), ("complex128", (3,))])
@pytest.mark.parametrize("transpose", [False, True])
def test_two_derivatives_in_both_modes(format, dtype, width, transpose):
    a = stored(random((4, 5), dtype) * (random((4, 5), float, 1) > 0), format)
    product = jax.jit(lambda data, b: (a.with_data(data).T if transpose else a.with_data(data)) @ b)
    check_grads(product, (a.data, random((5 - transpose, *width), dtype)), order=2)


def dense_layer(name, data, b):
    """What each graph operation means, edge by edge."""
    rows, cols = EDGES[:, IS_EDGE]
    mine, values = (rows == np.arange(3)[:, None])[..., None], data[IS_EDGE]
    if name == "sddmm":
        return jnp.zeros(7).at[IS_EDGE].set((b[:3] @ b.T)[rows, cols])
    if name == "softmax":
        return jnp.zeros(7).at[IS_EDGE].set(jnp.exp(values) / (mine[..., 0] @ jnp.exp(values))[rows])
    terms, sign = values[:, None] * b[cols], -1 if name == "min" else 1
    if name in ("sum", "mean"):
        return (mine * terms).sum(1) / (np.maximum(mine.sum(1), 1) if name == "mean" else 1)
    return jnp.where(mine.any(1), sign * jnp.where(mine, sign * terms, -np.inf).max(1), 0)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "sddmm", "softmax"])
@pytest.mark.parametrize("flipped", [False, True])
def test_graph_layers(name, flipped):
    def layer(edges, data, b):
        a = (
            sparse.from_edge_index(edges[::-1], data, shape=(4, 3)).T
            if flipped
            else sparse.from_edge_index(edges, data, shape=(3, 4))
        )
        if name in ("sddmm", "softmax"):
            return (sparse.sddmm(a, b[:3], b.T) if name == "sddmm" else sparse.softmax(a)).data
        return sparse.spmm(a, b, name)

    data, b = jnp.asarray(random(7, float) / 4), jnp.asarray(random((4, 2), float, 1))
    for order in (lambda f: f, jax.jacfwd, jax.jacrev, jax.hessian):
        found = jax.jit(lambda edges, order=order: order(lambda both: layer(edges, *both) ** 2)((data, b)))(EDGES)
        expected = order(lambda both: dense_layer(name, *both) ** 2)((data, b))
        jax.tree.map(lambda one, other: assert_allclose(one, other, atol=1e-10), found, expected)


def test_vmap_over_patterns_values_and_operands():
    edges, data, b = np.stack([EDGES, EDGES[::-1]]), random((2, 7), float), random((4, 2, 3), float)

    def product(edges, data, b):
        return sparse.from_edge_index(edges, data, shape=(4, 4)) @ b

    for axes in [(None, None, 1), (None, 0, None), (0, 0, 1)]:
        arrays = list(zip((edges, data, b), axes, (0, 0, 1), strict=True))
        found = jax.vmap(product, axes)(
            *(array if axis is not None else array.take(0, own) for array, axis, own in arrays)
        )
        for member in range(2):
            assert_allclose(
                found[member], product(*(array.take(member * (axis is not None), own) for array, axis, own in arrays))
            )


def test_gradients_are_sparse_and_call_no_python():
    order = 10**6
    a = sparse.from_edge_index([[5, 7], [7, 9]], jnp.array([2.0, 3.0]), shape=(order, order))
    gradient = jax.jit(jax.grad(lambda data, x: (x @ a.with_data(data)).sum()))
    assert gradient(a.data, jnp.arange(order, dtype=float)).tolist() == [5, 7]
    text = gradient.lower(a.data, jnp.ones(order)).as_text()
    assert "spargo_sddmm" in text and "callback" not in text
    assert_array_equal(a.T.edge_index, [[7, 9], [5, 7]])


def test_empty_matrices():
    for shape in [(0, 3), (3, 0), (3, 3)]:
        a = sparse.from_edge_index(np.zeros((2, 0), int), shape=shape)
        for reduce in ("sum", "mean", "max"):
            assert_array_equal(a.matmul(np.ones((shape[1], 2)), reduce), np.zeros((shape[0], 2)))
        assert jax.grad(lambda data, a=a: (np.ones(a.shape[0]) @ a.with_data(data).softmax()).sum())(a.data).shape == (
            0,
        )


def test_bad_input():
    with pytest.raises(ValueError, match=r"indices\[0\] is 4"):
        sparse.CSR(([1.0], [4], [0, 1]), shape=(1, 2))
    a = sparse.CSR(([1j], [1], [0, 1]), shape=(1, 2))
    with pytest.raises(ValueError, match="dimension mismatch"):
        a @ np.ones(3)
    with pytest.raises(TypeError, match="no max in complex"):
        a.matmul(np.ones(2), "max")
    with pytest.raises(TypeError, match="use spargo.jax"):
        jax.jit(lambda x: spargo.csr_array([[1.0]]) @ x)(np.ones(1))


def test_arrays_are_operands(device):
    dense = np.array([[4.0, 1], [1, 3]])
    a, x = spargo.csr_array(jnp.asarray(dense)), jnp.array([1.0, 2])
    solved = spargo.linalg.cg(a, x, M=spargo.linalg.ilu0(a), callback=lambda x: x.block_until_ready())[0]
    results = [
        (a @ x, dense @ x),
        (x @ a, x @ dense),
        (solved, np.linalg.solve(dense, x)),
        (spargo.linalg.spsolve_triangular(a, x), [1 / 4, 7 / 12]),
    ]
    for found, expected in results:
        assert isinstance(found, jax.Array) and found.device == x.device
        assert_allclose(found, expected)
    assert a.device.startswith(device) and x.tolist() == [1, 2]


def test_results_have_the_precision_that_jax_allows():
    with jax.enable_x64(False):
        a, x = spargo.csr_array(jnp.eye(2)).astype(float) * 2, jnp.ones(2)
        results = [
            (a @ x, 2),
            (spargo.linalg.cg(a, x)[0], 0.5),
            (spargo.linalg.spsolve_triangular(a.astype(int), x), 0.5),
        ]
        for found, expected in results:
            assert_array_equal(found, np.full(2, expected, np.float32), strict=True)
