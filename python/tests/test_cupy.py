"""CuPy's arrays and matrices, on its streams."""

import numpy as np
import pytest

import spargo

cupy = pytest.importorskip("cupy")
sparse = pytest.importorskip("cupyx.scipy.sparse")
DENSE = np.array([[4.0, 1], [1, 3]])


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_work_follows_the_current_stream(format):
    foreign = sparse.csr_matrix(cupy.asarray(DENSE)).asformat(format)
    a = spargo.csr_array(foreign)
    for turn in range(80):
        with cupy.cuda.Stream(non_blocking=True):
            x = cupy.ones(1 << 22).cumsum()[-2:] * turn
            for found in (a @ x, x @ a, spargo.matmul(foreign, x)):
                assert isinstance(found, cupy.ndarray)
                np.testing.assert_array_equal(found.get(), DENSE @ x.get())


def test_solvers_and_devices():
    a, b = spargo.csr_array(DENSE, device="cuda"), cupy.array([1.0, 2])
    np.testing.assert_allclose(spargo.linalg.cg(a, b, M=spargo.linalg.ic0(a))[0].get(), np.linalg.solve(DENSE, b.get()))
    with pytest.raises(ValueError, match="is on cuda:0"):
        a.to("cpu") @ b
