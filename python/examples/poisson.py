"""Solves Poisson's equation on the unit square by conjugate gradients, with an incomplete Cholesky preconditioner."""

import numpy as np

import spargo

n = 200
points = np.arange(n * n).reshape(n, n)
left = np.concatenate([points[:, :-1].ravel(), points[:-1].ravel()])
right = np.concatenate([points[:, 1:].ravel(), points[1:].ravel()])
neighbours = spargo.csr_array((np.ones(len(left)), (left, right)), shape=(n * n, n * n))
centres = spargo.csr_array((np.full(n * n, 4.0), (points.ravel(), points.ravel())))
laplacian = (centres - neighbours - neighbours.T) * (n + 1) ** 2

x, y = np.meshgrid(*[np.arange(1, n + 1) / (n + 1)] * 2)
exact = (x * (1 - x) * y * (1 - y)).ravel()
source = 2 * (x * (1 - x) + y * (1 - y)).ravel()
u, info = spargo.linalg.cg(laplacian, source, rtol=1e-10, M=spargo.linalg.ic0(laplacian))

error = abs(u - exact).max()
print(f"the largest error is {error:.1e}")
assert info == 0 and error < 1e-9
