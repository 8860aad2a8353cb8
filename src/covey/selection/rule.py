"""The rule that picks k: natural groups first, and otherwise the best cut at or past the elbow."""

from covey.scores.centres import sse
from covey.selection.search import Trials

_SMALLEST_SHARE = 0.02  # of the rows, in a cut of up to ten clusters
_INNER_SHARE = 0.25  # structure inside natural groups matters if it is this strong, beside the groups themselves
_LEAST_GAIN = 0.05  # and stronger than the noise of a shuffle
_TIE = 0.02  # scores this close change places from one sample to the next, so the simpler cut wins


def pick(trials: Trials, scores: dict[int, float], smallest: dict[int, float], elbow: int | None) -> tuple[int, str]:
    """The best k, and the clause that says why. `scores` holds the criterion that suits the method."""
    by = trials.study.by
    if by == "elbow" and elbow:
        return elbow, "is at the elbow"
    if (k := _separate(trials, scores)) and not _hides_more(trials, k, elbow):
        return k, "has the most groups that stand clear" if trials.separations[k].complete else "parts the groups best"
    if not (ks := [k for k in trials.asked if k in scores]):
        return trials.asked[0], "is the only choice"
    ks = [k for k in ks if k >= (elbow or 0)]
    ks = [k for k in ks if smallest[k] >= _SMALLEST_SHARE * min(1, 10 / k)] or ks
    criterion = "connectivity" if by == "connectivity" else "silhouette"
    k = next(k for k in ks if scores[k] >= max(scores[k] for k in ks) - _TIE)
    return k, f"is the simplest with about the best {criterion}{' from the elbow on' if elbow else ''}"


def _separate(trials: Trials, scores: dict[int, float]) -> int | None:
    """The k with the most clusters that all stand apart, unless one with yet more groups also scores better."""
    found = {k: trials.separations[k] for k in scores}
    natural = max((k for k in found if found[k].complete), key=lambda k: found[k].groups, default=None)
    floor = found[natural].groups if natural else 1
    rivals = [k for k in found if k == natural or (found[k].groups > floor and trials.mostly_separate(k))]
    return max(rivals, key=scores.__getitem__, default=None)


def _hides_more(trials: Trials, k: int, elbow: int | None) -> bool:
    """Whether the cut at the elbow finds structure inside these groups. Customers without internet are a natural
    group, but that is no reason to leave all the others in one."""
    if not elbow or elbow <= k:
        return False
    if not trials.separations[k].complete:
        return True
    if trials.study.by == "connectivity":
        return False
    study, groups = trials.study, trials.labellings[k]
    explained = 1 - sse(study.rows, groups) / study.total_sse
    return study.gain(trials.labellings[elbow], within=groups) >= max(_LEAST_GAIN, _INNER_SHARE * explained)
