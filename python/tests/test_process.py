"""What needs a process of its own: imports, signals, forks, the command and the examples."""

import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

LAPLACIAN = """
import os, sys, threading, numpy as np, spargo
n = 400_000
at = np.arange(n)
a = spargo.csr_array((np.r_[np.full(n, 2.0), -np.ones(2 * n - 2)], (np.r_[at, at[1:], at[:-1]], np.r_[at, at[:-1], at[1:]])))
"""


def run(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *arguments],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_loads_no_other_library():
    code = (
        "import sys, spargo; print({'scipy', 'torch', 'jax', 'cupy'} & {*sys.modules}, open('/proc/self/maps').read())"
    )
    shown = run(code)
    assert shown.startswith("set()") and "libcuda" not in shown and "libvulkan" not in shown


def test_the_command_runs():
    command = [sys.executable, "-m", "spargo", "--device", "cpu"]
    assert subprocess.check_output([*command, "mul", "gen:laplace7:1"], text=True).endswith("1 1\n6.0\n")
    assert subprocess.run([*command, "mul", "none.mtx"], check=False, capture_output=True).returncode == 1


def test_ctrl_c_stops_a_solver():
    code = LAPLACIAN + "print(flush=True); spargo.linalg.cg(a, at, rtol=0)"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]


def test_a_forked_child_works_or_raises(tmp_path):
    """The second fork comes from another thread during a solve, which must therefore have let go of Python's lock."""
    code = """
def in_child():
    if child := os.fork():
        return os.waitpid(child, 0)
    try:
        print((a @ np.ones(n)).sum(), spargo.mmread(sys.argv[1]).nnz)
    except RuntimeError as error:
        print(error)
    sys.stdout.flush()
    os._exit(0)

spargo.mmwrite(sys.argv[1], a)
a @ np.ones(n)
in_child()
threading.Thread(target=spargo.linalg.cg, args=(a, at), kwargs={"rtol": 0}, daemon=True).start()
threading.Event().wait(0.5)
in_child()
os._exit(0)
"""
    works, raises = run(LAPLACIAN + code, tmp_path / "a.mtx").splitlines()
    assert works == "2.0 1199998" and "forked while another call" in raises


@pytest.mark.parametrize("name", ["poisson", "pagerank", "attention_torch", "attention_jax"])
def test_examples(name):
    assert run((Path(__file__).parents[1] / "examples" / f"{name}.py").read_text())
