"""Every row's mean distance to its own cluster and to the nearest other, under a norm.

Two clusters meet only if one could be the nearest for some row of the other.
"""

import numpy as np

from covey.compute.checks import require_memory
from covey.compute.distances import pairwise
from covey.compute.lens import lens_for
from covey.compute.metrics import Metric
from covey.compute.progress import on_progress, report
from covey.compute.rows import take_rows
from covey.compute.tile import ABSOLUTE_DIFFERENCE
from covey.scores.centres import Scatter
from covey.scores.labelling import Labelling
from covey.scores.strips import Meeting

_ROUNDING = 1e-12  # of a bound, as a share of the lengths that went into it
_WIDE, _MANY_RIVALS = 64, 4.5  # the columns, and the clusters that an average row must meet, for which a screen pays


def suits_pairs(labelling: Labelling) -> bool:
    """Tiny clusters would leave lanes idle, and very many would need too large a table of rivals."""
    count, clusters = len(labelling.codes), len(labelling.names)
    return count >= 1024 and clusters <= min(count / 48, 16 * count**0.5) and bool(labelling.sizes.all())


def own_and_nearest(rows: np.ndarray, labelling: Labelling, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """The mean to a row's own cluster includes the row itself."""
    require_memory(rows.nbytes, "A copy of X, sorted by cluster,")
    order = np.argsort(labelling.codes, kind="stable")
    rows, labelling = take_rows(rows, order), labelling.take(order)
    meeting = Meeting.of(rows, labelling, metric)
    with on_progress(None):
        rivals = _rivals(rows, labelling, meeting.strips.starts, metric)
    if metric.root and _worth_screening(rivals, np.diff(meeting.strips.starts), rows.shape[1]):
        own, nearest = _exact(meeting, np.eye(len(rivals), dtype=bool))[0], _screened(meeting, rivals)
    else:
        own, nearest = _exact(meeting, rivals)
    own[order], nearest[order] = own.copy(), nearest.copy()
    return own, nearest


def _rivals(rows: np.ndarray, labelling: Labelling, starts: np.ndarray, metric: Metric) -> np.ndarray:
    """Which clusters must meet. The mean distance to a cluster's rows is at least that to their mean (Jensen)."""
    scatter, clusters = Scatter.about_means(rows, labelling), len(labelling.names)
    slack = _ROUNDING * np.abs(scatter.means).sum(axis=1)
    squares = scatter.variances() * (rows.shape[1] if metric.term == ABSOLUTE_DIFFERENCE else 1)
    rivals, height = np.eye(clusters, dtype=bool), 2**18 // clusters + 1
    for cluster in range(clusters):
        for first in range(starts[cluster], starts[cluster + 1], height):
            gaps = pairwise(rows[first : min(first + height, starts[cluster + 1])], scatter.means, metric)
            gaps[:, cluster] = np.inf
            most = np.sqrt(gaps**2 + squares) if metric.root else gaps + np.sqrt(squares)
            reach = (most + slack).min(axis=1, keepdims=True) * (1 + _ROUNDING)
            rivals[cluster] |= (gaps - reach).min(axis=0) <= slack
    return rivals | rivals.T


def _exact(meeting: Meeting, linked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means to a row's own cluster, and to the nearest that is linked to it."""
    starts = meeting.strips.starts
    own, nearest = np.empty(starts[-1]), np.full(starts[-1], np.inf)
    for span, clusters, means in meeting.sweep(linked):
        if span.start < starts[clusters[0] + 1]:
            own[span], means = means[0], means[1:]
        np.minimum(nearest[span], means.min(axis=0, initial=np.inf), out=nearest[span])
    return own, nearest


def _worth_screening(rivals: np.ndarray, counts: np.ndarray, columns: int) -> bool:
    """The table of bounds must also be no larger than the rows."""
    met = np.einsum("ij,i,j->", rivals, counts, counts, dtype=float)
    return max(_WIDE, len(rivals) / 2) <= columns and met > _MANY_RIVALS * np.square(counts, dtype=float).sum()


def _screened(meeting: Meeting, rivals: np.ndarray) -> np.ndarray:
    """In many columns all clusters are rivals. Measure the one of least bound, and then any that could beat it."""
    starts, lens = meeting.strips.starts, lens_for(meeting.strips.rows)
    bounds, nearest = np.full((len(rivals), starts[-1]), np.inf, np.float32), np.full(starts[-1], np.inf)
    for span, clusters, means in meeting.from_below(lens).sweep(rivals):
        bounds[clusters, span] = means
    bounds[np.arange(len(rivals)).repeat(np.diff(starts)), np.arange(starts[-1])] = np.inf
    likeliest = bounds.argmin(axis=0)
    for again in False, True:
        for cluster, least in enumerate(bounds):
            report("nearest clusters", again * len(rivals) + cluster, 2 * len(rivals))
            wanted = (likeliest != cluster) & (least < nearest * lens.scale) if again else likeliest == cluster
            if len(picks := np.flatnonzero(wanted)):
                nearest[picks] = np.minimum(nearest[picks], meeting.means_to(cluster, picks))
    return nearest
