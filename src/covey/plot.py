"""Figures of clusters. Each function gives a `plotly.graph_objects.Figure`; docs/figures.md lists them."""

from covey.report.columns import distribution, profiles
from covey.report.criteria import choice, silhouettes
from covey.report.dendrogram import dendrogram
from covey.report.replay import replay
from covey.report.scatter import clusters

__all__ = ["choice", "clusters", "dendrogram", "distribution", "profiles", "replay", "silhouettes"]
