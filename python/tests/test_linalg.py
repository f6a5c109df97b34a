"""The solvers against dense NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import spargo
from spargo import linalg

SOLVERS = [linalg.cg, linalg.bicgstab, linalg.gmres]


def definite(dtype, order=30):
    rng = np.random.default_rng(1)
    half = (rng.normal(size=(order, order)) + (1j if dtype is complex else 0)) * (rng.random((order, order)) < 0.1)
    return half + half.conj().T + 20 * np.eye(order)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("unit", [True, False])
def test_triangular_solves(device, dtype, lower, unit):
    dense, b = definite(dtype), np.arange(60).reshape(30, 2)
    a = spargo.csr_array(dense, device=device)
    for own, full in [(a, dense), (a.T, dense.T), (sp.coo_array(dense), dense), (a, dense)]:
        t = np.tril(full) if lower else np.triu(full)
        if unit:
            np.fill_diagonal(t, 1)
        for side in (b, b[:, 0] * 1j):
            assert_allclose(t @ linalg.spsolve_triangular(own, side, lower, unit_diagonal=unit), side, atol=1e-9)


def test_a_kept_analysis_follows_new_values(any_device):
    a = spargo.csr_array([[2]], device=any_device)
    assert linalg.spsolve_triangular(a, [8]).tolist() == [4]
    a.set_data([4])
    assert linalg.spsolve_triangular(a, [8]).tolist() == [2]
    a.set_data([0])
    with pytest.raises(LinAlgError, match="row 0"):
        linalg.spsolve_triangular(a, [8])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("factorise", [linalg.ilu0, linalg.ic0])
def test_factors(device, dtype, factorise):
    dense, b = definite(dtype), np.arange(30.0)
    factors = factorise(spargo.csr_array(dense, device=device))
    product = (factors.L @ factors.U).toarray()
    assert_allclose(product[dense != 0], dense[dense != 0])
    assert_allclose(product @ factors.solve(b), b, atol=1e-12)
    assert_allclose(product.conj().T @ factors.rmatvec(b), b, atol=1e-12)
    with pytest.raises(LinAlgError, match="row 1"):
        factorise([[1, 2], [2, 4]])
    assert factorise([[1, 2], [2, 4]], boost=(1e-9, 1)).U[1, 1] == 1


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("solve", SOLVERS)
def test_iterative_solves_take_any_operator(device, dtype, solve):
    dense, b = definite(dtype), np.arange(30)
    a, jacobi = spargo.csr_array(dense, device=device), np.diag(1 / dense.diagonal())
    pairs = [
        (a, None),
        (a, linalg.ic0(a)),
        (a, linalg.ilu0(dense)),
        (sp.csr_array(dense), jacobi),
        (aslinearoperator(dense), aslinearoperator(jacobi)),
    ]
    for own, inverse in pairs:
        x, info = solve(own, b, np.ones(30), rtol=1e-12, M=inverse)
        assert info == 0 and np.linalg.norm(dense @ x - b) <= 1.01e-12 * np.linalg.norm(b)
    x, info = solve(a.astype("complex64"), b.astype("float32")[:, None])
    assert (info, x.dtype, x.shape) == (0, np.complex64, (30,))


@pytest.mark.parametrize("solve", SOLVERS)
def test_iterative_solves_report_and_raise(device, solve):
    a, b, seen = spargo.csr_array(definite(float), device=device), np.full(30, 1e5), []
    options = {"restart": 2, "callback_type": "x"} if solve is linalg.gmres else {}
    x, info = solve(a, b, rtol=1e-15, maxiter=2, callback=seen.append, **options)
    assert (info, len(seen)) == (2, 2) and (seen[1] == x).all() and (seen[0] != x).any()
    assert solve(spargo.csr_array((30, 30), device=device), b)[1] < 0
    with pytest.raises(ZeroDivisionError):
        solve(LinearOperator((30, 30), lambda x: 1 // 0, dtype=float), b)
    with pytest.raises(ZeroDivisionError):
        solve(a, b, callback=lambda _: 1 // 0)
    with pytest.raises(ValueError, match="no square system"):
        solve(a, b[1:])


def test_gmres_shows_its_residuals():
    seen = []
    assert linalg.gmres(definite(float), np.ones(30), maxiter=3, callback=seen.append)[1] == 3
    assert len(seen) == 3 and 1 > seen[0] > seen[1] > seen[2]


def test_banded_solves():
    rng = np.random.default_rng(2)
    diagonals, b = [rng.normal(size=9 - abs(k)) for k in range(-2, 3)], rng.normal(size=(9, 4))
    dense = [np.diag(diagonal, k) for k, diagonal in enumerate(diagonals, -2)]
    assert_allclose(sum(dense[1:4]) @ linalg.solve_tridiagonal(*diagonals[1:4], b), b)
    assert_allclose(sum(dense) @ linalg.solve_pentadiagonal(*diagonals, b[:, 0]), b[:, 0])
    assert_allclose(linalg.solve_tridiagonal(np.zeros(9), b, np.zeros((8, 4)), b, pivot=False), np.ones((9, 4)))
    assert linalg.solve_tridiagonal([], [2], [], [3]).tolist() == [1.5]
    with pytest.raises(LinAlgError, match="singular"):
        linalg.solve_tridiagonal([2], [1, 4], [2], [1, 1])
    with pytest.raises(ValueError, match="a diagonal is 3"):
        linalg.solve_tridiagonal([2], [1, 4, 1], [2], [1, 1])
