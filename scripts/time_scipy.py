"""Times SciPy on what `spargo bench` times, and prints records that `--compare` takes.

python scripts/time_scipy.py transpose,assemble,coo_csr,spgemm MATRIX.mtx... > scipy.json
spargo bench transpose,assemble,coo_csr,spgemm MATRIX.mtx... --device cpu --compare scipy.json
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

BUDGET_S = 0.08
SAMPLES = 5
SLOW_S = 0.7


def median_us(call: Callable[[], object]) -> float:
    samples: list[float] = []
    while len(samples) < SAMPLES or sum(samples) < BUDGET_S:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
        if len(samples) > 1 and min(samples) > SLOW_S:
            return 1e6 * min(samples)
    return 1e6 * statistics.median(samples)


def records(ops: list[str], path: Path) -> list[dict[str, object]]:
    csr = scipy.sparse.csr_array(scipy.io.mmread(path))
    dtype = "c64" if np.iscomplexobj(csr.data) else "f64"
    csr = csr.astype(np.complex128 if dtype == "c64" else np.float64)
    coo = csr.tocoo()
    order = np.random.default_rng(3).permutation(coo.nnz)
    shuffled = scipy.sparse.coo_array((coo.data[order], (coo.row[order], coo.col[order])), shape=coo.shape)
    calls: dict[str, Callable[[], object]] = {"transpose": csr.tocsc, "assemble": shuffled.tocsr, "coo_csr": coo.tocsr}
    right = csr if csr.shape[0] == csr.shape[1] else csr.T.tocsr()
    calls["spgemm"] = lambda: csr @ right
    common = {"mode": "one-shot", "matrix": path.name.split(".mtx")[0], "dtype": dtype, "device": "cpu"}
    return [
        {"op": op, **common, "time_us": median_us(call), "plan_us": 0, "error": 0}
        for op, call in calls.items()
        if op in ops
    ]


if __name__ == "__main__":
    print(
        json.dumps(
            [record for name in sys.argv[2:] for record in records(sys.argv[1].split(","), Path(name))], indent=1
        )
    )
