"""Trains a graph attention layer in JAX on a new graph at each step. Padding lets `jit` compile once."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

import spargo.jax as sparse

NODES, EDGES = 400, 8000
Weights = dict[str, jax.Array]
rng, compilations = np.random.default_rng(0), 0


def minibatch() -> tuple[ArrayLike, ArrayLike, ArrayLike]:
    """Most edges stay inside a community, and a node's own features say little. Padding is -1."""
    nodes = rng.integers(200, NODES)
    labels, edges = rng.integers(2, size=NODES), rng.integers(nodes, size=(2, 30 * nodes))
    edges = edges[:, (labels[edges[0]] == labels[edges[1]]) | (rng.random(edges.shape[1]) < 0.1)]
    features = rng.normal(size=(NODES, 8)) + 0.4 * (2 * labels[:, None] - 1)
    labels[nodes:] = -1
    return np.pad(edges, [(0, 0), (0, EDGES - edges.shape[1])], constant_values=-1), features, labels


def loss(weights: Weights, edges: jax.Array, features: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    graph, h = sparse.from_edge_index(edges, shape=(NODES, NODES)), features @ weights["project"]
    own, other = (h @ weights["score"]).T
    ones = jnp.ones_like(own)
    # Each edge gets the sum of the scores of its two ends.
    scores = graph.sddmm(jnp.stack([own, ones], 1), jnp.stack([ones, other]))
    logits = jax.nn.elu(scores.with_data(jax.nn.leaky_relu(scores.data, 0.2)).softmax() @ h) @ weights["classify"]
    losses = -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, 2)).sum(1)
    return losses.mean(where=labels >= 0), (logits.argmax(1) == labels).mean(where=labels >= 0)


@jax.jit
def step(weights: Weights, edges: jax.Array, features: jax.Array, labels: jax.Array) -> tuple[Weights, jax.Array]:
    global compilations
    compilations += 1
    gradients, accuracy = jax.grad(loss, has_aux=True)(weights, edges, features, labels)
    return {name: weights[name] - 0.3 * gradients[name] for name in weights}, accuracy


shapes = {"project": (8, 16), "score": (16, 2), "classify": (16, 2)}
weights = {name: jnp.asarray(0.2 * rng.normal(size=shape)) for name, shape in shapes.items()}
for _ in range(60):
    weights, accuracy = step(weights, *minibatch())

print(f"the accuracy on the last graph was {accuracy:.0%}")
assert accuracy > 0.95 and compilations == 1
