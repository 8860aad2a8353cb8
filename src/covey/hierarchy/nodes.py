"""A linkage matrix, checked and laid out in arrays. Nodes are numbered as in scipy: the leaves, then the merges."""

from typing import Any, NamedTuple

import numpy as np

from covey.compute.jit import kernel


class Nodes(NamedTuple):
    children: np.ndarray  # [merge, side]
    heights: np.ndarray  # [merge]
    levels: np.ndarray  # [merge], the greatest height at or under it, which differs only at an inversion
    ranked: np.ndarray  # the merges by level, and then in their own order, so that children come before parents
    sizes: np.ndarray  # [node], in weight
    counts: np.ndarray  # [node], in leaves
    starts: np.ndarray  # [node], the place of its first leaf in `leaf_order`
    leaf_order: np.ndarray

    @property
    def seams(self) -> np.ndarray:
        """For each merge, the place in `leaf_order` of its left side's last leaf."""
        return self.starts[self.children[:, 1]] - 1


def checked_linkage(Z: Any) -> np.ndarray:
    """A float64 copy of `Z`, which kernels can then trust."""
    Z = np.asarray(Z)
    if Z.ndim != 2 or Z.shape[1] != 4 or Z.dtype.kind not in "iuf":
        raise ValueError(f"Z must be a linkage matrix of real numbers in 4 columns, not {Z.dtype} of shape {Z.shape}")
    Z, leaves = np.array(Z, np.float64, order="C"), len(Z) + 1
    _require(np.isfinite(Z), Z, "holds NaN or infinity")
    _require(Z >= 0, Z, "holds a negative value")
    _require(Z[:, :2] == np.floor(Z[:, :2]), Z, "names a cluster by a fraction")
    _require(Z[:, :2] < np.arange(leaves, leaves + len(Z))[:, None], Z, "uses a cluster before it is formed")
    children = Z[:, :2].astype(np.int64)
    _require(np.bincount(children.ravel())[children] == 1, Z, "uses a cluster that is merged twice")
    counts = np.append(np.ones(leaves), Z[:, 3])[children]
    _require(counts[:, :1] + counts[:, 1:] == Z[:, 3:], Z, "does not end with its number of leaves")
    return Z


def _require(valid: np.ndarray, Z: np.ndarray, fault: str) -> None:
    if not valid.all():
        row = valid.all(axis=1).argmin()
        raise ValueError(f"Row {row} of the linkage matrix {fault}: {Z[row].tolist()}")


def nodes_of(Z: np.ndarray, weights: np.ndarray) -> Nodes:
    leaves, children, heights = len(weights), Z[:, :2].astype(np.int64), Z[:, 2].copy()
    counts = np.append(np.ones(leaves, np.int64), Z[:, 3].astype(np.int64))
    levels, sizes = np.append(np.zeros(leaves), heights), np.append(weights, np.zeros(len(Z)))
    starts, order = np.zeros_like(counts), np.empty(leaves, np.int64)
    _lay_out(children, counts, levels, sizes, starts)
    order[starts[:leaves]] = np.arange(leaves)
    return Nodes(
        children, heights, levels[leaves:], np.argsort(levels[leaves:], kind="stable"), sizes, counts, starts, order
    )


@kernel
def _lay_out(
    children: np.ndarray, counts: np.ndarray, levels: np.ndarray, sizes: np.ndarray, starts: np.ndarray
) -> None:
    """Levels and sizes rise from the leaves, and starts descend from the root."""
    leaves = len(children) + 1
    for merge in range(len(children)):
        left, right, node = children[merge, 0], children[merge, 1], leaves + merge
        levels[node] = max(levels[node], levels[left], levels[right])
        sizes[node] = sizes[left] + sizes[right]
    for merge in range(len(children) - 1, -1, -1):
        left, right, node = children[merge, 0], children[merge, 1], leaves + merge
        starts[left], starts[right] = starts[node], starts[node] + counts[left]
