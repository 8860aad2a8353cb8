"""A tree as Newick text."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from covey.hierarchy.nodes import Nodes

_PLAIN = re.compile(r"[A-Za-z0-9.-]+")  # readers turn a bare underscore into a space
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")  # the format has no way to write these


def to_newick(nodes: Nodes, names: Iterable[Any]) -> str:
    """Branch lengths are differences of levels, so that an inversion gives 0 and not a negative length."""
    labels, leaves = [_quoted(str(name)) for name in names], len(nodes.leaf_order)
    if len(labels) != leaves:
        raise ValueError(f"There are {len(labels):,} names for {leaves:,} leaves")
    levels = np.append(np.zeros(leaves), nodes.levels)
    lengths = np.zeros_like(levels)
    lengths[nodes.children] = nodes.levels[:, None] - levels[nodes.children]
    endings = [f":{length!r}" for length in lengths[:-1].tolist()] + [";"]
    (lefts, rights), pieces = nodes.children.T.tolist(), []
    waiting: list[int | str] = [len(levels) - 1]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node < leaves:
            pieces.append(labels[node] + endings[node])
        else:
            waiting += ")" + endings[node], rights[node - leaves], ",", lefts[node - leaves], "("
    return "".join(pieces)


def _quoted(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else "'" + _CONTROL.sub(" ", name).replace("'", "''") + "'"
