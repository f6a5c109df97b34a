"""`spargo.torch` against dense tensors, and PyTorch's tensors as operands."""

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import spargo
import spargo.torch as sparse

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
# Unsorted, with a repeat and a whole diagonal.
EDGES = [[2, 0, 1, 2, 0, 2, 2], [1, 2, 1, 0, 0, 1, 2]]


@pytest.fixture(autouse=True)
def on_device(device):
    torch.manual_seed(0)
    with torch.device(device):
        yield


def to_dense(data):
    return data.new_zeros(3, 3).index_put(tuple(torch.tensor(EDGES)), data, accumulate=True)


def extreme(data, b, reduce):
    rows, cols = torch.tensor(EDGES)
    return b.new_zeros(b.shape).scatter_reduce(
        0, rows[:, None].expand(-1, b.shape[1]), data[:, None] * b[cols], reduce, include_self=False
    )


def softmax(data, b):
    rows = torch.tensor(EDGES[0])
    return data.exp() / data.new_zeros(3).index_add(0, rows, data.exp())[rows]


# Each with the same on dense tensors.
LINEAR = {
    "spmm": (sparse.spmm, lambda data, b: to_dense(data) @ b),
    "spmv": (lambda a, b: a.matmul(b[:, 0]), lambda data, b: to_dense(data) @ b[:, 0]),
    "transposed": (lambda a, b: a.T.matmul(b).T, lambda data, b: b.T @ to_dense(data)),
    "mean": (
        lambda a, b: sparse.spmm(a, b, "mean"),
        lambda data, b: to_dense(data) @ b / torch.tensor([[2], [1], [4]]),
    ),
    "sddmm": (lambda a, b: sparse.sddmm(a, b, b.H.exp()).data, lambda data, b: (b @ b.H.exp())[*EDGES]),
    "lower": (
        lambda a, b: sparse.solve_triangular(a, b, upper=False),
        lambda data, b: to_dense(data).tril().inverse() @ b,
    ),
    "upper": (
        lambda a, b: a.T.solve_triangular(b, upper=True, unitriangular=True),
        lambda data, b: (to_dense(data).T.triu(1) + torch.eye(3)).inverse() @ b,
    ),
}
REAL = {
    "max": (lambda a, b: sparse.spmm(a, b, "max"), lambda data, b: extreme(data, b, "amax")),
    "min": (lambda a, b: a.matmul(b, "min"), lambda data, b: extreme(data, b, "amin")),
    "softmax": (lambda a, b: sparse.softmax(a).data, softmax),
}
ALL = LINEAR | REAL


def inputs(dtype):
    return (torch.randn(7, dtype=dtype) + 3).requires_grad_(), torch.randn(3, 2, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, torch.float64) for name in ALL] + [(name, torch.complex128) for name in LINEAR]
)
def test_values_and_two_derivatives(name, dtype):
    (own, dense), pattern = ALL[name], sparse.from_edge_index(EDGES, shape=(3, 3))

    def call(data, b):
        return own(pattern.with_data(data), b)

    given = inputs(dtype)
    assert_close(call(*given), dense(*given))
    assert gradcheck(call, given) and gradgradcheck(call, given)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiling_needs_no_graph_break(backend):
    def total(edges, data, b):
        a = sparse.from_edge_index(edges, data, shape=(3, 3))
        return sum(
            own(a, b).square().sum()
            for name, (own, _) in ALL.items()
            if backend != "inductor" or name in ("spmm", "softmax", "lower")
        )

    given, edges = inputs(torch.float32), torch.tensor(EDGES)
    found, expected = (own(edges, *given) for own in (torch.compile(total, fullgraph=True, backend=backend), total))
    assert_close(
        (found, torch.autograd.grad(found, given)),
        (expected, torch.autograd.grad(expected, given)),
        rtol=1e-4,
        atol=1e-4,
    )


def test_the_operator_is_right_when_compiled():
    """Dynamo leaves its graph for it."""
    data, b = inputs(torch.float32)
    a, dense = sparse.from_edge_index(EDGES, data, shape=(3, 3)), to_dense(data)
    assert_close(torch.compile(lambda b: b.T @ a @ (a @ b), backend="aot_eager")(b), b.T @ dense @ dense @ b)


def test_cuda_graphs_replay_with_new_values(device):
    if device != "cuda":
        pytest.skip("only CUDA has graphs")
    data, b = (own.detach() for own in inputs(torch.float32))
    a, graph = sparse.from_edge_index(EDGES, data, shape=(3, 3)), torch.cuda.CUDAGraph()
    for own, _ in ALL.values():
        own(a, b)
    with torch.cuda.graph(graph):
        results = [own(a, b) for own, _ in ALL.values()]
    data += 1
    graph.replay()
    assert_close(results, [dense(data, b) for _, dense in ALL.values()])


def test_sparse_tensors_get_sparse_gradients():
    order = 10**6
    a = torch.sparse_coo_tensor([[5, 7], [7, 9]], [2.0, 3.0], (order, order)).to_sparse_csr().requires_grad_()
    sparse.spmm(a, torch.arange(order, dtype=torch.float32)).sum().backward()
    assert a.grad.layout == torch.sparse_csr and a.grad.values().tolist() == [7, 9]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int8, torch.float64])
@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_csc, torch.sparse_coo])
def test_tensors_are_operands(dtype, layout):
    dense, x = torch.tensor([[1, 0, 2], [0, 0, 3]], dtype=dtype), torch.ones(2, 3, dtype=dtype).T
    foreign, expected = dense.to_sparse(layout=layout), torch.full((2, 2), 3, dtype=dtype)
    assert_close(spargo.matmul(foreign, x), expected)
    assert_close(spargo.matmul(foreign, x, out=torch.ones_like(expected), beta=-1), expected - 1)
    assert_close((spargo.csr_array(foreign) @ x).to(dtype), expected)
    assert_close((x.T @ spargo.csr_array(dense).T).to(dtype), expected)
    assert_close(sparse.spmm(foreign, x), expected)


def test_solvers_take_tensors():
    dense, b = torch.tensor([[4.0, 1], [1, 3]]), torch.tensor([1.0, 2])
    expected, seen = torch.linalg.solve(dense, b), []
    assert_close(spargo.linalg.bicgstab(dense.to_sparse_csr(), b, callback=seen.append)[0], expected)
    assert_close(seen[-1], expected)
    assert_close(spargo.linalg.solve_tridiagonal([1], dense.diag(), [1], b).float(), expected)


def test_bad_input():
    with pytest.raises(IndexError, match="2 of the edges"):
        sparse.from_edge_index([[0, 3, -1], [0, 0, 0]], shape=(3, 3))
    with pytest.raises(ValueError, match=r"offsets\[1\]"):
        sparse.CSR(([1.0], [0], [0, 2]), shape=(1, 1))
    with pytest.raises(np.linalg.LinAlgError, match="row 1"):
        sparse.from_edge_index([[0], [0]], shape=(2, 2)).solve_triangular(torch.ones(2), upper=False)
    with pytest.raises(ValueError, match="is on meta"):
        spargo.csr_array([[1.0]]) @ torch.ones(1, device="meta")
    with pytest.raises(ValueError, match="use spargo.torch"):
        spargo.csr_array([[1.0]]) @ torch.ones(1, requires_grad=True)
