"""Which values of k to try: those asked for, or 1 to 10 and wherever separate groups lead."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from covey.compute.checks import check_integer
from covey.compute.duplicates import first_copies
from covey.compute.progress import report
from covey.selection.separation import Separation
from covey.selection.study import Study

USUAL = 10
_PROBES = 20, 40
_MOST, _ROWS_PER_CLUSTER = 200, 8


class Trials:
    """The labelling at each k that was tried, in order, and how far its clusters stand apart."""

    def __init__(self, study: Study, ks: Iterable[int] | None) -> None:
        self.study, self._sweep = study, study.sweep(study.rows)
        self.labellings: dict[int, np.ndarray] = {}
        self.separations: dict[int, Separation] = {}
        count = len(study.rows)
        possible = max(1, min(count - 1, len(np.unique(first_copies(study.rows)))))
        self.asked = [k for k in (range(1, USUAL + 1) if ks is None else _checked(ks)) if k <= possible]
        if not self.asked:
            raise ValueError(f"Every k in ks is above {possible}, the most that these {count:,} rows can be scored at")
        self._try(self.asked)
        if ks is None:
            with suppress(ValueError):  # an estimator may refuse a k that nobody asked for, as under size limits
                self._look_further(min(possible, count // _ROWS_PER_CLUSTER, _MOST))
            if not any(self.mostly_separate(k) for k in self.labellings if k > USUAL):
                self.labellings = {k: self.labellings[k] for k in self.asked}

    def mostly_separate(self, k: int) -> bool:
        return self.separations[k].groups > max(1, self.separations[k].clusters / 2)

    def _try(self, ks: list[int]) -> None:
        self.labellings = dict(sorted((self.labellings | self._sweep.labellings(ks)).items()))
        for done, k in enumerate(ks):
            report("judging clusters", done, len(ks))
            self.separations[k] = self.study.separation(self.labellings[k])

    def _look_further(self, most: int) -> None:
        """Many small groups can look like one cloud at every small k, so two probes go ahead in any case."""
        wanted = set(_PROBES)
        while True:
            last = max(self.labellings)
            groups = max((found.groups for k, found in self.separations.items() if 3 * found.groups > k), default=1)
            wanted |= {*range(groups - 1, groups + max(3, groups // 6) + 1), 2 * last * self.mostly_separate(last)}
            if not (new := sorted(k for k in wanted - set(self.labellings) if USUAL < k <= most)):
                return
            self._try(new)


def _checked(ks: Iterable[int]) -> list[int]:
    if not isinstance(ks, Iterable) or not (values := list(ks)):
        raise ValueError(f"ks must list the values of k to try, such as range(1, 21), not {ks!r}")
    return sorted({check_integer("Each k in ks", k, 1) for k in values})
