"""Runs what JAX, CuPy and PyTorch ask of cuSPARSE, on cuSPARSE and under `spargo run`, and compares the two.

python scripts/clients.py SPARGO MATRIX.mtx [jax|cupy|torch]...
"""

import importlib
import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

WIDTH = 32
Cases = Iterator[tuple[str, Callable[[], Any]]]
Client = tuple[Cases, Callable[[Any], Any], Callable[[Any], Any]]


def dominant_lower(a: Any) -> Any:
    lower = scipy.sparse.tril(a, -1)
    return scipy.sparse.csr_matrix(lower + scipy.sparse.diags(np.ravel(abs(lower).sum(1)) + 1))


def jax_client(a: Any, x: Any, b: Any) -> Client:
    """The cases, what waits for a result, and what brings one to the host."""
    jax, sparse = (importlib.import_module(name) for name in ("jax", "jax.experimental.sparse"))
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_bcoo_cusparse_lowering", True)
    coo = a.tocoo()
    data, indices, offsets, rows, x, b = jax.device_put((a.data, a.indices, a.indptr, coo.row, x, b))
    forms = {
        "csr": lambda data: sparse.CSR((data, indices, offsets), shape=a.shape),
        "coo": lambda data: sparse.COO((data, rows, indices), shape=a.shape, rows_sorted=True),
    }

    def products(form: str) -> Cases:
        for kind, dense in ("matvec", x), ("matmat", b):
            for transpose in False, True:

                def product(data: Any, dense: Any, kind: str = kind, transpose: bool = transpose) -> Any:
                    return getattr(sparse, f"{form}_{kind}")(forms[form](data), dense, transpose=transpose)

                gradient = jax.grad(lambda data, dense, product=product: (product(data, dense) ** 2).sum(), 1)
                for suffix, function in ("", product), (" gradient", gradient):
                    name = f"{form}_{kind}{' transposed' * transpose}{suffix}"
                    yield name, jax.tree_util.Partial(jax.jit(function), data, dense)

    def cases() -> Cases:
        yield from products("csr")
        yield from products("coo")
        solve, lower, middle, upper = jax.jit(jax.lax.linalg.tridiagonal_solve), x.at[0].set(0), x + 3, x.at[-1].set(0)
        yield "tridiagonal_solve", lambda: solve(lower, middle, upper, b)

    return cases(), jax.block_until_ready, np.asarray


def cupy_client(a: Any, x: Any, b: Any) -> Client:
    names = "cupy", "cupyx.scipy.sparse", "cupyx.scipy.sparse.linalg"
    cupy, sparse, linalg = (importlib.import_module(name) for name in names)
    lower = dominant_lower(a)
    definite = sparse.csr_matrix(lower + lower.T + scipy.sparse.diags(np.ravel(abs(lower).sum(0))))
    a, lower, x, b = (
        sparse.csr_matrix(a),
        sparse.csr_matrix(lower),
        cupy.asarray(x),
        cupy.asfortranarray(cupy.asarray(b)),
    )
    other, coo, corner = a.T.tocsr(), a.tocoo(), a[:2000, :2000]
    dense = corner.toarray()
    reversed_rows = cupy.lexsort(cupy.stack([-coo.col, coo.row]))

    def sort() -> Any:
        unsorted = sparse.csr_matrix((a.data[reversed_rows], a.indices[reversed_rows], a.indptr), a.shape)
        unsorted.sort_indices()
        return unsorted.data

    cases: dict[str, Callable[[], Any]] = {
        "A @ x": lambda: a @ x,
        "A.T @ x": lambda: a.T @ x,
        "A @ B": lambda: a @ b,
        "COO @ x": lambda: coo @ x,
        "A @ A": lambda: a @ other,
        "A + A": lambda: a + other,
        "tocsc": a.tocsc,
        "tocoo": a.tocoo,
        "COO tocsr": coo.tocsr,
        "toarray": corner.toarray,
        "from dense": lambda: sparse.csc_matrix(dense),
        "sort_indices": sort,
        "spsolve_triangular": lambda: linalg.spsolve_triangular(lower, x),
        "cg": lambda: linalg.cg(definite, x, rtol=1e-12, maxiter=200)[0],
    }
    return iter(cases.items()), lambda _: cupy.cuda.Device().synchronize(), lambda result: result.get()


def torch_client(a: Any, x: Any, b: Any) -> Client:
    torch = importlib.import_module("torch")

    def on_gpu(matrix: Any) -> Any:
        arrays = (torch.tensor(array) for array in (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(*arrays, matrix.shape, device="cuda")

    def to_host(result: Any) -> Any:
        if result.layout == torch.strided:
            return result.cpu().numpy()
        coo = result.to_sparse_coo().coalesce().cpu()
        return scipy.sparse.coo_matrix((coo.values().numpy(), coo.indices().numpy()), result.shape)

    even = a.shape[0] // 4 * 4
    csr, lower, bsr = on_gpu(a), on_gpu(dominant_lower(a)), on_gpu(a[:even, :even]).to_sparse_bsr((4, 4))
    coo, x, b = csr.to_sparse_coo(), torch.tensor(x, device="cuda"), torch.tensor(b, device="cuda")
    cases: dict[str, Callable[[], Any]] = {
        "CSR mv": lambda: csr @ x,
        "CSR mm": lambda: torch.mm(csr, b),
        "COO mm": lambda: torch.mm(coo, b),
        "BSR mm": lambda: torch.mm(bsr, b[:even]),
        "BSR mv": lambda: bsr @ x[:even],
        "CSR addmm": lambda: torch.addmm(b, csr, b, beta=2, alpha=3),
        "COO addmm": lambda: torch.addmm(b, coo, b, beta=2, alpha=3),
        "BSR addmm": lambda: torch.addmm(b[:even], bsr, b[:even], beta=2, alpha=3),
        "sampled_addmm": lambda: torch.sparse.sampled_addmm(csr, b, b.T),
        "CSR by CSR": lambda: csr @ csr,
        "COO by COO": lambda: torch.sparse.mm(coo, coo),
        "triangular_solve, vector": lambda: torch.triangular_solve(x[:, None], lower, upper=False)[0],
        "triangular_solve": lambda: torch.triangular_solve(b, lower, upper=False)[0],
    }
    return iter(cases.items()), lambda _: torch.cuda.synchronize(), to_host


CLIENTS = {"jax": jax_client, "cupy": cupy_client, "torch": torch_client}


def record(client: str, path: str, into: str) -> None:
    """Saves each case's result and its time in µs. The trace is on only for a run that times nothing."""
    a, rng = scipy.sparse.csr_matrix(scipy.io.mmread(path), dtype=np.float64), np.random.default_rng(1)
    a.sum_duplicates()
    a.data = rng.random(a.nnz)
    cases, wait, to_host = CLIENTS[client](a, rng.random(a.shape[0]), rng.random((a.shape[0], WIDTH)))
    found = {}
    for name, call in cases:
        print(f"case {name}", file=sys.stderr, flush=True)
        result, times = to_host(call()), [0.0]
        for _ in range(0 if "SPARGO_LOG" in os.environ else 14):
            start = time.perf_counter()
            wait(call())
            times.append(1e6 * (time.perf_counter() - start))
        found[name] = result, np.median(times)
    Path(into).write_bytes(pickle.dumps(found))


def compare(spargo: str, path: str, client: str) -> bool:
    def run(prefix: list[str], **settings: str) -> tuple[dict[str, Any], str]:
        with tempfile.NamedTemporaryFile() as file:
            command = [*prefix, sys.executable, __file__, "--record", client, path, file.name]
            done = subprocess.run(command, check=False, env=os.environ | settings, stderr=subprocess.PIPE, text=True)
            if done.returncode:
                sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-1500:]}")
            return pickle.loads(Path(file.name).read_bytes()), done.stderr

    trace = run([spargo, "run", "--"], SPARGO_LOG="debug")[1]
    served = {part.partition("\n")[0]: len(re.findall(r"cusparse\w+\(", part)) for part in trace.split("case ")[1:]}
    (vendor, _), (own, _) = run([]), run([spargo, "run", "--"])
    errors = {name: abs(own[name][0] - expected).max() / abs(expected).max() for name, (expected, _) in vendor.items()}
    for name, (_, peer_us) in vendor.items():
        times = f"{own[name][1]:10.0f} µs{peer_us / own[name][1]:7.2f}x"
        print(f"{client:6}{name:32}{served[name]:5} calls, differs by {errors[name]:7.1e}{times}", flush=True)
    return all(error < 1e-9 for error in errors.values())


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        record(*sys.argv[2:])
    else:
        agreed = [compare(sys.argv[1], sys.argv[2], client) for client in sys.argv[3:] or CLIENTS]
        sys.exit(0 if all(agreed) else "some results differ")
