"""The array classes against dense NumPy, and against SciPy where that sets the behaviour."""

import copy
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import spargo

FORMATS = ["csr", "csc", "coo", "bsr"]
DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
sizes = st.integers(0, 6)
DENSE = np.array([[1.0, 0, 2], [0, 0, 3]])


@st.composite
def dense_arrays(draw, shape):
    """Small whole numbers, so that every result is exact."""
    rng, dtype = np.random.default_rng(draw(st.integers(0, 99))), np.dtype(draw(st.sampled_from(DTYPES)))
    values = rng.integers(-100, 100, shape) + (1j * rng.integers(-3, 3, shape) if dtype.kind == "c" else 0)
    return (values * (rng.random(shape) < 0.5)).astype(dtype)


@st.composite
def matrices(draw, shape=None):
    """A function of the device that gives a sparse array, and its dense equal."""
    dense, format = draw(dense_arrays(shape or (draw(sizes), draw(sizes)))), draw(st.sampled_from(FORMATS))
    blocks = {"blocksize": tuple(2 - size % 2 for size in dense.shape)} if format == "bsr" else {}
    kind = getattr(spargo, f"{format}_array")
    if format != "bsr" and draw(st.booleans()):
        return lambda device: kind(dense.T, device=device).T, dense
    return lambda device: kind(dense, device=device, **blocks), dense


def same(found, expected):
    assert isinstance(found, spargo.sparray) or not hasattr(found, "toarray")
    if isinstance(found, spargo.sparray):
        assert found.dtype == expected.dtype
        assert_array_equal(found.to_scipy().toarray(), expected, strict=True)
        found = found.toarray()
    assert_array_equal(found, expected, strict=True)


@given(st.data())
def test_products_with_dense_operands(device, data):
    make, dense = data.draw(matrices())
    a, width = make(device), data.draw(st.sampled_from([(), (0,), (1,), (3,), (4,)]))
    x, y = data.draw(dense_arrays((dense.shape[1], *width))), data.draw(dense_arrays((*width, dense.shape[0])))
    same(a @ x, dense @ x)
    same(y @ a, y @ dense)
    same(a.rmatvec(y.T), dense.conj().T.astype(dense.dtype) @ y.T)
    same(spargo.matmul(a.to_scipy(), x), dense @ x)


@given(st.data())
def test_two_sparse_arrays(device, data):
    make, dense = data.draw(matrices())
    (alike, other), (fitting, right) = (
        data.draw(matrices(dense.shape)),
        data.draw(matrices((dense.shape[1], data.draw(sizes)))),
    )
    a, b = make(device), alike(device)
    same(a @ fitting(device), dense @ right)
    same(a.to_scipy() @ fitting(device), dense @ right)
    for op in [operator.add, operator.mul] + [operator.sub] * (bool not in (dense.dtype, other.dtype)):
        same(op(a, b), op(dense, other))
        same(op(a, b.to_scipy()), op(dense, other))
        same(op(other, a), op(other, dense))


@given(st.data(), st.sampled_from([operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]))
def test_comparisons(device, data, relation):
    make, dense = data.draw(matrices())
    (alike, other), a = data.draw(matrices(dense.shape)), make(device)
    for own, plain in [(alike(device), other), (other, other), (a, dense), (0, 0), (-7.5, -7.5)]:
        same(relation(a, own), relation(dense, plain))


@given(matrices(), st.sampled_from([2, 2.5, 1j, np.float32(3), np.int64(3), True]), st.data())
def test_scaling(device, matrix, scalar, data):
    a, dense = matrix[0](device), matrix[1]
    same(a * scalar, dense * scalar)
    same(scalar * a, scalar * dense)
    assert_allclose((a / scalar).toarray(), dense / scalar, rtol=1e-6)
    factors = data.draw(dense_arrays(data.draw(st.sampled_from([dense.shape[1:], (dense.shape[0], 1), (1, 1)]))))
    same(a * factors, dense * factors)
    same(a * spargo.csr_array(factors, device=device), dense * factors)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning", "ignore:invalid value")
@given(matrices(), st.sampled_from(DTYPES), st.integers(-7, 7))
def test_one_array(device, matrix, dtype, k):
    a, dense = matrix[0](device), matrix[1]
    for found, expected in [
        (a.T, dense.T),
        (a.conj(), dense.conj().astype(dense.dtype)),
        (abs(a), abs(dense)),
        (a.real, dense.real),
    ]:
        same(found, expected)
    if dense.dtype != bool:
        same(-a, -dense)
        same(a**2, dense**2)
    if dense.dtype.kind not in "fc" or dtype[0] != "u":
        same(a.astype(dtype), dense.astype(dtype))
    same(a.diagonal(k), dense.diagonal(k))
    same(a.toarray("F"), dense)
    for axis in (None, 0, 1, -1):
        same(a.sum(axis), dense.sum(axis))
    for format in FORMATS:
        assert a.asformat(format).format == format
        same(a.asformat(format), dense)
    for again in (pickle.loads(pickle.dumps(a)), copy.deepcopy(a), copy.copy(a), type(a)(a.to_scipy(), device=device)):
        assert (type(again), again.device, again.nnz) == (type(a), a.device, a.nnz)
        same(again, dense)
    assert repr(a.to("cpu")) == repr(a.to_scipy())
    assert sorted(zip(*a.nonzero(), strict=True)) == list(zip(*dense.nonzero(), strict=True))


def indices(size):
    one = st.integers(-size, size - 1)
    masks = st.lists(st.booleans(), min_size=size, max_size=size).map(np.array)
    return one | st.slices(size + 2) | st.lists(one, min_size=2, max_size=2) | masks | st.just(...)


@given(matrices((4, 5)), indices(4), indices(5))
def test_indexing(device, matrix, rows, cols):
    a, dense = matrix[0](device), matrix[1]
    for key in (rows, (rows, cols), np.ix_([0, 0, 3], [4, 1]), dense != 0):
        try:
            expected = dense[key]
        except IndexError:
            with pytest.raises(IndexError):
                a[key]
        else:
            same(a[key], expected)


def test_arrays_that_threads_share_out(device):
    rng = np.random.default_rng(0)
    full = sp.random_array((5000, 3000), density=0.02, format="csr", rng=rng)
    a, listed = spargo.csr_array(full, device=device), rng.integers(3000, size=4000)
    for key in (
        listed,
        (slice(None), listed),
        (slice(7, None, 2), slice(100, 2000)),
        (slice(None), slice(None, None, -3)),
    ):
        assert (a[key].to_scipy() != full[key]).nnz == 0 and a[key].has_canonical_format
    other = sp.vstack([full[:4000], full[:1000]], "csr")
    assert ((a - other).to_scipy() != full - other).nnz == 0
    full.indices[-1] = full.indices[-2]
    assert (spargo.csr_array(full).has_sorted_indices, spargo.csr_array(full).has_canonical_format) == (True, False)
    full.indices[200_000:200_003] = full.indices[200_000:200_003][::-1].copy()
    assert not spargo.csr_array(full).has_sorted_indices


def test_a_row_is_a_vector():
    a, row = spargo.csr_array(DENSE), spargo.csr_array(DENSE)[0]
    assert (row.shape, row.format, row[2], row.sum(), row @ row) == ((3,), "coo", 2, 3, 5)
    same(a @ row, DENSE @ DENSE[0])
    same(row @ a.T, DENSE[0] @ DENSE.T)
    same(row @ DENSE.T, DENSE[0] @ DENSE.T)
    same(DENSE @ row, DENSE @ DENSE[0])
    same(row[1:] + row[:2], np.array([1.0, 2]))
    same(pickle.loads(pickle.dumps(row.tocsr())), DENSE[0])
    assert [own.sum() for own in a] == [3, 3]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("given", "options"),
    [
        ((2, 3), {}),
        ((2, 3), {"dtype": np.int8}),
        ([[1, 0], [0, 2]], {}),
        (DENSE.astype(">f8"), {"dtype": complex}),
        (([1.0, 2, 3], ([1, 0, 1], [2, 0, 2])), {}),
        (([1.5, 2.5], np.array([[1, 0], [2, 0]], np.uint8)), {"shape": (4, 4), "dtype": int}),
        (([], ([], [])), {"shape": (2, 2)}),
        (sp.lil_array(DENSE), {}),
        (sp.dia_matrix(DENSE), {}),
        (sp.csc_matrix(DENSE), {"shape": (2, 3)}),
    ],
)
def test_constructors_take_what_scipy_takes(format, given, options):
    found = getattr(spargo, f"{format}_array")(given, **options)
    expected = sp.coo_array(given.astype(float) if isinstance(given, np.ndarray) else given, **options).asformat(format)
    assert (found.format, found.nnz) == (format, expected.nnz)
    same(found, expected.toarray())


def test_compressed_arrays_keep_their_order_until_asked():
    arrays = ([1, 0, 2], [2, 0, 2], [0, 3, 3])
    a = spargo.csr_array(arrays)
    assert (a.shape, spargo.csc_array(arrays).shape, a.indices.tolist(), a.has_sorted_indices) == (
        (2, 3),
        (3, 2),
        [2, 0, 2],
        False,
    )
    a.sort_indices()
    assert (a.data.tolist(), a.has_sorted_indices, a.has_canonical_format) == ([0, 1, 2], True, False)
    a.sum_duplicates()
    assert a.data.tolist() == [0, 3]
    a.eliminate_zeros()
    assert (a.data.tolist(), a.indptr.tolist()) == ([3], [0, 1, 1])
    blocks = spargo.bsr_array((np.arange(6).reshape(1, 2, 3), [1], [0, 1]))
    assert (blocks.shape, blocks.blocksize, blocks.T.blocksize, blocks[1, 5]) == ((2, 6), (2, 3), (3, 2), 5)


def test_nothing_goes_stale(any_device):
    source, x = sp.csr_array(DENSE), np.ones(3)
    a = spargo.csr_array(source, device=any_device)
    turned, old = a.T, a.data
    source.data[:] = 7
    assert ((a @ x).tolist(), (turned @ [1, 1]).tolist(), spargo.matmul(source, x).tolist()) == (
        [3, 3],
        [1, 0, 5],
        [14, 7],
    )
    for shown in (a.data, a.indices, a.indptr):
        with pytest.raises(ValueError, match="read-only"):
            shown[0] = 1
    a.set_data([4, 5, 6])
    assert ((a @ x).tolist(), (turned @ [1, 1]).tolist(), old.tolist()) == ([9, 6], [4, 0, 11], [1, 2, 3])


@pytest.mark.parametrize("kind", [spargo.csr_array, sp.csr_array])
def test_odd_operands_and_outputs(kind):
    a, x = kind(DENSE), np.array([1.0, 2, 3])
    fields = np.zeros(3, "i1,f8")
    fields["f1"] = x
    for own in (
        x.astype(">f8"),
        np.repeat(x, 2)[::2],
        x[::-1].copy()[::-1],
        np.broadcast_to(x, 3),
        fields["f1"],
        [1, 2, 3],
    ):
        same(spargo.matmul(a, own), DENSE @ x)
    room = np.full((2, 2), np.nan)
    assert spargo.matmul(a, x, out=room[::-1, 1], alpha=2).base is room
    assert spargo.matmul(a, x, out=room[:, 1], beta=-1).tolist() == [-11, -5] and np.isnan(room[:, 0]).all()
    assert spargo.matmul(a, x, out=np.ones(2, ">f8"), beta=1).tolist() == [8, 10]
    assert spargo.matmul(a, x, alpha=1j).tolist() == [7j, 9j]
    assert spargo.matmul(a, x, out=x[:2]).tolist() == [7, 9]


def test_sddmm_keeps_the_entries(any_device):
    a = spargo.coo_array(([9, 9, 9], ([1, 0, 1], [2, 0, 2])), device=any_device)
    u, v = np.array([[1.0, 2], [3, 4]]), np.arange(6).reshape(2, 3)
    assert spargo.sddmm(a, u, v).data.tolist() == [26, 6, 26]
    assert spargo.sddmm(a.T, v.T, u.T).data.tolist() == [26, 6, 26]


def test_scipy_takes_them_as_operators():
    dense = np.diag(np.arange(1.0, 31)) + np.eye(30, k=1) + np.eye(30, k=-1)
    a, b = spargo.csr_array(dense), np.ones(30)
    for solver in (scipy.sparse.linalg.cg, scipy.sparse.linalg.gmres, scipy.sparse.linalg.bicg):
        assert_allclose(dense @ solver(a, b, rtol=1e-10, M=spargo.linalg.ilu0(a))[0], b)
    assert_allclose(scipy.sparse.linalg.eigsh(a, 2)[0], np.linalg.eigvalsh(dense)[-2:])


def test_files(tmp_path):
    for dense in (DENSE, DENSE.astype(np.uint8), DENSE * 1j):
        spargo.mmwrite(tmp_path / "a.mtx.gz", sp.coo_array(dense))
        spargo.mmwrite(str(tmp_path / "b.mtx"), dense)
        assert_array_equal(spargo.mmread(tmp_path / "a.mtx.gz").toarray(), dense)
        assert_array_equal(spargo.mmread(tmp_path / "b.mtx"), dense)
    with pytest.raises(FileNotFoundError, match="none.mtx"):
        spargo.mmread(tmp_path / "none.mtx")
    (tmp_path / "bad.mtx").write_text("%%MatrixMarket matrix coordinate real general\n1 1 1\n2 1 1\n")
    with pytest.raises(ValueError, match="line 3"):
        spargo.mmread(tmp_path / "bad.mtx")


def test_pickles_of_version_1_open():
    """The file has each format, and last an array from a Vulkan device that no machine has."""
    with pytest.warns(RuntimeWarning, match="loaded on the CPU"):
        arrays = pickle.loads((Path(__file__).parent / "version-1.pickle").read_bytes())
    assert [a.format for a in arrays] == [*FORMATS, "csr"]
    for a in arrays:
        same(a, DENSE)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, r"indices\[1\] is 5", lambda a: spargo.csr_array(([1, 2], [0, 5], [0, 2]), (1, 2))),
        (ValueError, "2 indices, but 1 values", lambda a: spargo.csr_array(([1], [0, 1], [0, 2]), (1, 2))),
        (TypeError, "must be integers", lambda a: spargo.csr_array(([1], ([0.5], [0])), (1, 2))),
        (TypeError, "does not compute in", lambda a: spargo.csr_array([["a"]])),
        (ValueError, "negative", lambda a: spargo.csr_array((-1, 2))),
        (ValueError, "one or two sizes", lambda a: spargo.csr_array(np.ones((2, 2, 2)))),
        (ValueError, "do not divide", lambda a: a.tobsr((2, 2))),
        (ValueError, "is not auto, cpu", lambda a: a.to("tpu")),
        (MemoryError, "out of memory", lambda a: spargo.coo_array((2**30, 2**30)).toarray()),
        (ValueError, "dimension mismatch", lambda a: a @ np.ones(2)),
        (ValueError, "dimension mismatch", lambda a: a @ a),
        (ValueError, "use \\*", lambda a: a @ 2),
        (ValueError, "inconsistent shapes", lambda a: a + a.T),
        (TypeError, "unsupported operand", lambda a: a + object()),
        (TypeError, "does not compute in", lambda a: a @ np.ones(3, object)),
        (IndexError, "index 2 is out of range", lambda a: a[2]),
        (IndexError, "must be an integer", lambda a: a[0.5]),
        (IndexError, "must be an integer", lambda a: a[2**70]),
        (IndexError, "too many", lambda a: a[0, 0, 0]),
        (TypeError, "assignment", lambda a: operator.setitem(a, (0, 0), 1)),
        (ValueError, "have shape", lambda a: a.set_data([1])),
        (TypeError, "do not fit", lambda a: a.set_data([1j, 1, 1])),
        (TypeError, "cannot hold", lambda a: spargo.matmul(a, np.ones(3), out=np.ones(2, np.float32))),
        (ValueError, "read-only", lambda a: spargo.matmul(a, np.ones(3), out=np.broadcast_to(0.0, 2))),
        (ValueError, "needs an out", lambda a: spargo.matmul(a, np.ones(3), beta=1)),
        (ValueError, r"indices\[0\] is 9", lambda a: spargo.matmul(sp.csr_array(([1], [9], [0, 1]), (1, 1)), [1])),
        (TypeError, "must be a sparse matrix", lambda a: spargo.matmul(DENSE, [1, 1, 1])),
    ],
)
def test_bad_input_names_its_cause(error, words, call):
    with pytest.raises(error, match=words):
        call(spargo.csr_array(DENSE))
