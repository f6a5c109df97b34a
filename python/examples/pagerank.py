"""Ranks the pages of a random web, in which low numbers get the most links."""

import numpy as np

import spargo

pages, damping, rng = 100_000, 0.85, np.random.default_rng(0)
sources, targets = rng.integers(pages, size=8 * pages), (pages * rng.random(8 * pages) ** 3).astype(int)
links = spargo.csr_array((np.ones(len(sources)), (sources, targets)), shape=(pages, pages))
degrees = links.sum(axis=1)

rank, change = np.full(pages, 1 / pages), 1.0
while change > 1e-12:
    followed = damping * (links.T @ (rank / np.maximum(degrees, 1)))
    # What does not follow a link is spread over all pages.
    new = followed + (1 - followed.sum()) / pages
    rank, change = new, abs(new - rank).sum()

print("the first five pages are", np.argsort(-rank)[:5])
assert rank.argmax() == 0 and abs(rank.sum() - 1) < 1e-9
