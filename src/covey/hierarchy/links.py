"""What each cluster knows of its nearest neighbour, and which cluster to look at next.

A link goes stale when either end merges, but its key remains a lower bound. So a cluster needs another search
only once it might be part of the next merge, and a fresh link is a legal merge if its partner's key is no lower.
"""

from typing import NamedTuple

import numpy as np

from covey.compute.jit import inline
from covey.hierarchy.merges import Merges
from covey.hierarchy.methods import Method


class Links(NamedTuple):
    keys: np.ndarray  # the dissimilarity to the partner; infinite for a cluster that is gone
    partners: np.ndarray
    sizes: np.ndarray  # in rows; 0 for a cluster that is gone
    partner_sizes: np.ndarray  # when the link was made; -1 for no link
    tournament: np.ndarray  # a binary tree of least keys, whose second half is `keys`

    @classmethod
    def of(cls, keys: np.ndarray, sizes: np.ndarray) -> Links:
        count, tournament = len(keys), np.concatenate([keys, keys])
        return cls(tournament[count:], np.zeros(count, np.int64), sizes, np.full(count, -1), tournament)

    def stale(self) -> np.ndarray:
        return (self.sizes[self.partners] != self.partner_sizes) & (self.sizes > 0)

    def take(self, picks: np.ndarray) -> Links:
        """Only these clusters, numbered in this order."""
        taken, numbers = Links.of(self.keys[picks], self.sizes[picks]), np.zeros(len(self.keys), np.int64)
        numbers[picks] = np.arange(len(picks))
        taken.partners[:] = numbers[self.partners[picks]]
        taken.partner_sizes[:] = np.where(self.stale(), -1, self.partner_sizes)[picks]
        return taken


@inline
def is_fresh(links: Links, cluster: int) -> bool:
    return links.sizes[links.partners[cluster]] == links.partner_sizes[cluster]


@inline
def is_mutual(links: Links, cluster: int) -> bool:
    return links.keys[links.partners[cluster]] >= links.keys[cluster]


@inline
def link(links: Links, method: Method, cluster: int, partner: int, key: float) -> None:
    """Under a reducible method only rounding could lower a key, and would put a merge before its parts."""
    links.keys[cluster] = max(key, links.keys[cluster]) if method.reducible else key
    links.partners[cluster], links.partner_sizes[cluster] = partner, links.sizes[partner]


@inline
def record(links: Links, method: Method, kept: int, freed: int, merges: Merges, merge: int) -> None:
    """Mutual keys differ only by rounding. Otherwise the lower is the link that won the tournament."""
    keys = links.keys[kept], links.keys[freed]
    height = max(keys) if method.reducible else min(keys)
    merges.left[merge], merges.right[merge], merges.heights[merge] = kept, freed, height
    links.keys[kept], links.keys[freed] = height if method.reducible else 0.0, np.inf
    links.sizes[kept], links.sizes[freed] = links.sizes[kept] + links.sizes[freed], 0
    links.partner_sizes[kept] = links.partner_sizes[freed] = -1


@inline
def first_cluster(links: Links) -> int:
    """Hold the whole tournament, and give its winner."""
    for node in range(len(links.keys) - 1, 0, -1):
        links.tournament[node] = min(links.tournament[2 * node], links.tournament[2 * node + 1])
    return _winner(links)


@inline
def next_cluster(links: Links, method: Method, cluster: int, other: int) -> int:
    """After the keys of these two changed: a cluster that needs a search, or that can merge with its partner.

    That is the end of a chain of nearest neighbours or, if the method is not reducible, the one with the least key.
    """
    if method.reducible:
        while is_fresh(links, cluster) and not is_mutual(links, cluster):
            cluster = links.partners[cluster]
        return cluster
    for changed in (cluster, other):
        node = (len(links.keys) + changed) // 2
        while node:
            links.tournament[node] = min(links.tournament[2 * node], links.tournament[2 * node + 1])
            node //= 2
    return _winner(links)


@inline
def _winner(links: Links) -> int:
    node = 1
    while node < len(links.keys):
        node = 2 * node + (links.tournament[2 * node + 1] < links.tournament[2 * node])
    return node - len(links.keys)
