"""The top of a tree, with a slider that moves the cut."""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from covey.compute.checks import check_integer
from covey.hierarchy.nodes import Nodes, nodes_of
from covey.hierarchy.tree import Tree
from covey.report.groups import MOST_CLUSTERS, numbered, one_each
from covey.report.style import GREY, INK, PALETTE, Spec, axis, figure, labelled_axis, layout, slider, text
from covey.tables.source import counted

_ROW = 16  # pixels for a leaf
_PENS = [*({"color": colour, "width": 1.8} for colour in [*PALETTE, GREY]), {"color": INK, "width": 1, "dash": "dash"}]


class Crown(NamedTuple):
    """The nodes that are drawn. The root comes first, and then the two sides of each split, highest split first."""

    nodes: np.ndarray  # their numbers in the tree
    parents: np.ndarray  # places among these; the root is its own
    tips: np.ndarray  # the places of those that are not split, in leaf order
    heights: np.ndarray  # 0 at a tip
    rows: np.ndarray  # where each is drawn, with tips at 0, 1, 2...

    @property
    def splits(self) -> np.ndarray:
        return self.parents[1::2]


@figure
def dendrogram(tree: Any, k: int | None = None, *, labels: Any = None, ids: Any = None, max_leaves: int = 70) -> Spec:
    """A tree, coloured by cluster, with a slider that moves the cut.

    Parameters
    ----------
    tree : Tree, linkage matrix, or fitted estimator with `tree_`
    k : int, optional
        Where the cut starts. By default at the clusters of `labels` or the estimator, or else in the widest gap.
    labels : array of shape (n_leaves,), optional
        Each leaf's cluster, so that colours match those of other figures.
    ids : sequence of length n_leaves, optional
        The leaves' names. By default their numbers.
    max_leaves : int, default=70
        A larger tree is truncated to half as many branches, or to `k`, each labelled with its size.

    Examples
    --------
    >>> import covey
    >>> drawn = covey.plot.dendrogram(covey.linkage([[0], [2], [3], [10]], "single"), ids=["a", "b", "c", "d"])
    >>> sorted(drawn.layout.yaxis.ticktext), len(drawn.layout.sliders[0].steps)
    (['a', 'b', 'c', 'd'], 4)
    """
    tree, k, numbers = _cut_tree(tree, k, labels)
    leaves, max_leaves = tree.n_leaves, check_integer("max_leaves", max_leaves, 2)
    ids = range(leaves) if ids is None else one_each(ids, leaves, "ids")
    shown = leaves if leaves <= max_leaves else max(max_leaves // 2, min(k, MOST_CLUSTERS), 2)
    nodes = nodes_of(tree.linkage, tree.sizes[:leaves])
    crown = _crown(nodes, shown)
    colours, cuts = _colours(crown, nodes, numbers), _cut_heights(nodes, shown)

    drawings = [_branches(crown, colours, clusters, cut) for clusters, cut in enumerate(cuts, 1)]
    active, sizes, traces = min(k, shown) - 1, nodes.sizes[crown.nodes], list(range(len(_PENS)))
    steps = [
        {"method": "restyle", "label": f"{counted(at + 1, 'cluster')}, at height {cut:,.4g}", "args": [drawing, traces]}
        for at, (drawing, cut) in enumerate(zip(drawings, cuts, strict=True))
    ]
    lines = [
        {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": pen, "hoverinfo": "skip"}
        for x, y, pen in zip(drawings[active]["x"], drawings[active]["y"], _PENS, strict=True)
    ]
    joints = {
        "type": "scatter",
        "mode": "markers",
        "x": crown.heights[crown.splits],
        "y": crown.rows[crown.splits],
        "marker": {"opacity": 0},
        "hovertext": [f"{_rows(sizes[at])} join at {crown.heights[at]:,.4g}" for at in crown.splits],
        "hoverinfo": "text",
    }
    names = [
        text(ids[node], 24, 1) if node < leaves and sizes[at] == 1 and ids[node] is not None else _rows(sizes[at])
        for at, node in zip(crown.tips, crown.nodes[crown.tips].tolist(), strict=True)
    ]
    title = "Height" if shown == leaves else f"Height (the top {shown} branches)"
    return {
        "data": [*lines, joints],
        "layout": layout(
            140 + _ROW * shown,
            xaxis=axis(title, range=[0, 1.02 * cuts[0]], tickangle=0),
            yaxis=labelled_axis(names, range=[shown - 0.4, -0.6], tickfont={"size": 11}),
            sliders=[slider(steps, active)],
            margin={"l": 8, "r": 16, "t": 72, "b": 8},
        ),
    }


def _cut_tree(source: Any, k: int | None, labels: Any) -> tuple[Tree, int, np.ndarray]:
    """The tree, the number of clusters, and each leaf's cluster."""
    tree = getattr(source, "tree_", source)
    tree = tree if isinstance(tree, Tree) else Tree(tree)
    if labels is None and k is None and hasattr(source, "labels_"):
        labels = np.arange(tree.n_leaves) if hasattr(source, "cluster_centers_") else source.labels_
        if hasattr(source, "pieces_"):
            labels = leaf_labels(tree, source.pieces_, source.labels_)
    if labels is None:
        k = next((cut.k for cut in tree.suggest_cuts(1, max_k=20)), 1) if k is None else k
        return tree, k, tree.cut(k)
    _, numbers, codes = numbered(labels, tree.n_leaves)
    return tree, max(int((numbers >= 0).sum()), 1) if k is None else check_integer("k", k, 1), numbers[codes]


def leaf_labels(tree: Tree, leaves: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each leaf's cluster, from each row's leaf and cluster."""
    found = np.full(tree.n_leaves, -1)
    found[leaves[leaves >= 0]] = labels[leaves >= 0]
    return found


def _crown(nodes: Nodes, tips: int) -> Crown:
    leaves = len(nodes.leaf_order)
    merges = nodes.ranked[::-1][: tips - 1]
    drawn = np.append(2 * leaves - 2, nodes.children[merges])
    place = {node: at for at, node in enumerate(drawn.tolist())}
    splits = np.array([place[merge + leaves] for merge in merges.tolist()], int)
    ends = np.setdiff1d(np.arange(len(drawn)), splits)
    ends = ends[np.argsort(nodes.starts[drawn[ends]])]
    heights, rows = np.zeros(len(drawn)), np.zeros(len(drawn))
    heights[splits], rows[ends] = nodes.heights[merges], np.arange(tips)
    for split in reversed(range(len(splits))):
        rows[splits[split]] = rows[2 * split + 1 : 2 * split + 3].mean()
    return Crown(drawn, np.append(0, splits.repeat(2)), ends, heights, rows)


def _colours(crown: Crown, nodes: Nodes, numbers: np.ndarray) -> np.ndarray:
    """A cluster number for each node. One side of a split inherits it, so that a step recolours only the other."""
    distinct, codes = np.unique(numbers[nodes.leaf_order], return_inverse=True)
    weights = nodes.sizes[nodes.leaf_order] * (distinct[codes] >= 0)
    runs = [slice(nodes.starts[node], nodes.starts[node] + nodes.counts[node]) for node in crown.nodes]
    shares = np.array([np.bincount(codes[run], weights[run], len(distinct)) for run in runs])
    own, spare = shares.argmax(axis=1), count(int(distinct.max()) + 1)
    colours, taken = distinct[own], {distinct[own[0]]}
    for split, parent in enumerate(crown.splits):
        heir, other = sorted([2 * split + 1, 2 * split + 2], key=lambda side: -shares[side, own[parent]])
        colours[heir], own[heir] = colours[parent], own[parent]
        while colours[other] in taken or (colours[other] > distinct[-1] and _is_alike(colours[other], colours[heir])):
            colours[other] = next(spare)
        taken.add(colours[other])
    return colours


def _is_alike(one: int, other: int) -> bool:
    return (one - other) % len(PALETTE) == 0


def _cut_heights(nodes: Nodes, most: int) -> list[float]:
    """For 1 to `most` clusters, the middle of the gap that gives them."""
    levels = np.append(nodes.levels[nodes.ranked[::-1][:most]], 0)[:most]
    return (levels / 2 + np.append(1.06 * levels[0] or 1, levels[:-1]) / 2).tolist()


def _branches(crown: Crown, colours: np.ndarray, clusters: int, cut: float) -> Spec:
    """The points of a line for each colour, one for the grey branches above the cut, and the cut's own."""
    shades = np.where(colours < 0, len(PALETTE), colours % len(PALETTE))
    for at in range(2 * clusters - 1, len(shades)):
        shades[at] = shades[crown.parents[at]]
    shades[crown.splits[: clusters - 1]] = len(PALETTE)
    heights, rows = [float(f"{height:.5g}") for height in crown.heights], crown.rows.round(2).tolist()
    x, y = ([list[float | None]() for _ in range(len(PALETTE) + 1)] for _ in "xy")
    for at, parent in list(enumerate(crown.parents))[1:]:
        # A cluster's own branch changes colour where the cut crosses it.
        stem = shades[parent]
        turn = heights[parent] if stem == shades[at] else cut
        x[shades[at]] += [heights[at], turn, None]
        y[shades[at]] += [rows[at], rows[at], None]
        x[stem] += [turn, heights[parent], heights[parent], None]
        y[stem] += [rows[at], rows[at], rows[parent], None]
    return {"x": [*x, [cut, cut]], "y": [*y, [-1, len(crown.tips)]]}


def _rows(size: float) -> str:
    return counted(round(size), "row") if size % 1 == 0 else f"weight {size:,.4g}"
