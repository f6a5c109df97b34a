"""Trains a graph attention layer in PyTorch on a new graph at each step, to tell two communities apart."""

import torch

import spargo.torch as sparse

torch.manual_seed(0)


def minibatch() -> tuple[sparse.CSR, torch.Tensor, torch.Tensor]:
    """Most edges stay inside a community, and a node's own features say little."""
    nodes = int(torch.randint(200, 400, ()))
    labels, edges = torch.randint(2, (nodes,)), torch.randint(nodes, (2, 30 * nodes))
    kept = (labels[edges[0]] == labels[edges[1]]) | (torch.rand(edges.shape[1]) < 0.1)
    return (
        sparse.from_edge_index(edges[:, kept], shape=(nodes, nodes)),
        torch.randn(nodes, 8) + 0.4 * (2 * labels[:, None] - 1),
        labels,
    )


class Attention(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project, self.score, self.classify = torch.nn.Linear(8, 16), torch.nn.Linear(16, 2), torch.nn.Linear(16, 2)

    def forward(self, graph: sparse.CSR, features: torch.Tensor) -> torch.Tensor:
        h = self.project(features)
        own, other = self.score(h).T
        ones = torch.ones_like(own)
        # Each edge gets the sum of the scores of its two ends.
        scores = graph.sddmm(torch.stack([own, ones], 1), torch.stack([ones, other]))
        weights = scores.with_data(torch.nn.functional.leaky_relu(scores.data, 0.2)).softmax()
        logits: torch.Tensor = self.classify(torch.nn.functional.elu(weights @ h))
        return logits


model = Attention()
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(60):
    graph, features, labels = minibatch()
    optimiser.zero_grad()
    torch.autograd.backward(torch.nn.functional.cross_entropy(model(graph, features), labels))
    optimiser.step()

graph, features, labels = minibatch()
accuracy = (model(graph, features).argmax(1) == labels).float().mean()
print(f"the accuracy on a new graph is {accuracy:.0%}")
assert accuracy > 0.95
