"""Times the Python package beside the libraries that its users have, as their own calls take it.

python scripts/time_python.py cpu|cuda MATRIX.mtx...
"""

import importlib
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
from jax.experimental import sparse as jax_sparse
from scipy.sparse.linalg import LaplacianNd

import spargo
import spargo.jax
import spargo.linalg
import spargo.torch

WIDTH = 64
BUDGET_S = 0.2
Call = Callable[[], Any]


def median_us(call: Call, device: str) -> float:
    """The time of a call, in batches that each end with a wait for the device."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        jax.block_until_ready(result)
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    batch(1)
    calls = max(int(BUDGET_S / 9 / batch(1)), 1)
    return 1e6 * statistics.median(batch(calls) for _ in range(9 if calls > 1 else 3))


def as_torch(a: Any, device: str) -> torch.Tensor:
    indptr, indices, data = map(torch.tensor, (a.indptr, a.indices, a.data))
    return torch.sparse_csr_tensor(indptr, indices, data, a.shape, device=device)


def pairs(a: Any, device: str) -> Iterator[tuple[str, Call, Call]]:
    """What is timed, Spargo's call and the peer's. `a` is SciPy's."""
    rng = np.random.default_rng(1)
    own, x = spargo.csr_array(a, device=device), rng.random(a.shape[1]).astype(a.dtype)
    if device == "cpu":
        yield "A @ x, SciPy", lambda: own @ x, lambda: a @ x
    else:
        x_cupy, a_cupy = (
            importlib.import_module("cupy").asarray(x),
            importlib.import_module("cupyx.scipy.sparse").csr_matrix(a),
        )
        yield "A @ x, CuPy", lambda: own @ x_cupy, lambda: a_cupy @ x_cupy
    x_torch, a_torch = torch.tensor(x, device=device), as_torch(a, device)
    yield "A @ x, torch.sparse", lambda: own @ x_torch, lambda: a_torch @ x_torch

    single = abs(a).astype(np.float32)
    dense, seed = (rng.random((size, WIDTH), np.float32) for size in a.shape[::-1])
    b, change = torch.tensor(dense, device=device, requires_grad=True), torch.tensor(seed, device=device)
    graph, peer = spargo.torch.CSR.from_scipy(single, device), as_torch(single, device).requires_grad_()
    graph.data.requires_grad_()
    yield (
        "SpMM and its gradients, torch.sparse",
        lambda: torch.autograd.grad(graph @ b, (graph.data, b), change),
        lambda: torch.autograd.grad(torch.sparse.mm(peer, b), (peer, b), change),
    )

    def both_ways(product: Callable[[Any, Any, Any], Any], matrix: Any) -> Call:
        def run(matrix: Any, b: Any, change: Any) -> Any:
            c, backward = jax.vjp(lambda data, b: product(matrix, data, b), matrix.data, b)
            return c, backward(change)

        compiled, arrays = jax.jit(run), jax.device_put((matrix, dense, seed), jax.devices(device)[0])
        return lambda: compiled(*arrays)

    yield (
        "SpMM and its gradients, JAX's BCOO",
        both_ways(lambda a, data, b: a.with_data(data) @ b, spargo.jax.CSR.from_scipy(single)),
        both_ways(
            lambda a, data, b: jax_sparse.BCOO((data, a.indices), shape=a.shape) @ b,
            jax_sparse.BCOO.from_scipy_sparse(single),
        ),
    )


def time_cg(side: int = 160) -> None:
    """CG to 1e-8 on a 7-point Laplacian, from CuPy's matrix on, so Spargo's time includes its copy and its plan."""
    cupy, sparse, peer = map(importlib.import_module, ("cupy", "cupyx.scipy.sparse", "cupyx.scipy.sparse.linalg"))
    a = sparse.csr_matrix(-LaplacianNd((side,) * 3, boundary_conditions="dirichlet").tosparse().astype(float))
    b = cupy.ones(a.shape[0])
    own = median_us(lambda: spargo.linalg.cg(spargo.csr_array(a), b, rtol=1e-8), "cuda")
    print(f"CG, CuPy: {own / 1e3:.1f} ms, {median_us(lambda: peer.cg(a, b, rtol=1e-8), 'cuda') / own:.2f}x", flush=True)


def main(device: str, *names: str) -> None:
    if device == "cuda":
        time_cg()
    ratios = defaultdict(list)
    for path in map(Path, names):
        a = spargo.mmread(path, device="cpu").to_scipy()
        for what, *calls in pairs(a.astype(np.result_type(a.dtype, float)), device):
            own, peer = (median_us(call, device) for call in calls)
            ratios[what].append((peer / own, path.name.split(".")[0]))
            print(f"{path.name:28}{what:40}{own:12.1f} µs{peer / own:8.2f}x", flush=True)
    for what, found in ratios.items():
        mean, least = statistics.geometric_mean(ratio for ratio, _ in found), min(found)
        print(f"{what}: geometric mean {mean:.2f}x, least {least[0]:.2f}x ({least[1]})")


if __name__ == "__main__":
    main(*sys.argv[1:])
