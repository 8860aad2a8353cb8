"""Every option of a run, under the names that `covey.cluster` and the command share. They are checked at once."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from covey.compute.angles import ANGULAR
from covey.compute.checks import check_choice, check_integer, check_number
from covey.compute.metrics import ALIASES
from covey.tables.features import PrepareOptions
from covey.tables.source import InputError, ReadOptions
from covey.workflow.methods import METHODS, Method, find_method

REPAIRS = ("dissolve", "split_loose", "merge_close")
_CLASHES = [("k", "height"), ("k", "similarity"), ("height", "similarity")]
_CLASHES += [(repair, other) for repair in REPAIRS for other in ("levels", "min_size", "max_size")]
_FLAGS = {"k": "-k", "weights": "--weight", "kinds": "--kind"}


@dataclass
class Options:
    """`covey.cluster` describes them."""

    k: int | None = None
    method: Any = None
    metric: str | None = None
    height: float | None = None
    similarity: float | None = None
    levels: Sequence[int] = ()
    min_size: int | None = None
    max_size: int | None = None
    dissolve: int | None = None
    split_loose: bool = False
    merge_close: bool = False
    outliers: str = "flag"
    like: Any = None
    seed: int = 0
    sample_rows: bool = True

    use: Sequence[str] = ()
    ignore: Sequence[str] = ()
    describe: Sequence[str] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    scaling: str = "default"
    pca: float | None = None
    embeddings: str | None = None

    kinds: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str | float] = ()
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in ("use", "ignore", "describe", "missing", "levels"):
            value = getattr(self, name)
            setattr(self, name, () if value is None else (value,) if _is_single(value) else tuple(value))
        self.separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        self._check_values()
        self._check_combination()
        self.for_preparing()

    @classmethod
    def named(cls, **options: Any) -> Options:
        known = [item.name for item in fields(cls)]
        for name in options.keys() - known:
            hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, known, 1))
            raise TypeError(f"There is no option {name!r}.{hint}")
        return cls(**options)

    @property
    def chosen_method(self) -> Method:
        """Without a name, k-means, or the usual method for an option that k-means lacks."""
        if self.method is not None:
            return find_method(self.method)
        if self.height is not None or self.similarity is not None or self.levels:
            return METHODS["ward" if self.chosen_metric == "euclidean" else "average"]
        return METHODS["kmeans" if self.chosen_metric in METHODS["kmeans"].metrics else "medoids"]

    @property
    def chosen_metric(self) -> str:
        if self.metric is not None:
            return ALIASES.get(self.metric, self.metric)
        own = getattr(self.method, "metric", None)
        if isinstance(own, str) and (own := ALIASES.get(own, own)) in METHODS["medoids"].metrics:
            return own
        return "euclidean" if self.similarity is None else "cosine"

    @property
    def cut_height(self) -> float | None:
        return self.height if self.similarity is None else 1 - self.similarity

    @property
    def leaves_k_open(self) -> bool:
        """A height settles the number of clusters, and so do the arguments of a clusterer of the user's own."""
        return self.cut_height is None and self.chosen_method.is_ours

    @property
    def has_limits(self) -> bool:
        return self.min_size is not None or self.max_size is not None

    @property
    def has_repairs(self) -> bool:
        return any(getattr(self, name) for name in REPAIRS)

    def allowed_ks(self, rows: int) -> range:
        """The numbers of clusters that can hold so many rows within the size limits."""
        allowed = range(-(-rows // (self.max_size or rows)), rows // (self.min_size or 1) + 1)
        if not allowed or (self.k or allowed[0]) not in allowed:
            sizes = f"{self.min_size or 1:,} to {self.max_size or max(rows, self.min_size or 1):,} rows"
            fitting = f"Give -k from {allowed[0]:,} to {allowed[-1]:,}." if allowed else "Widen the limits."
            raise InputError(f"{rows:,} rows cannot make {self.k or 'any'} clusters of {sizes}. {fitting}")
        return allowed

    def for_reading(self) -> ReadOptions:
        return ReadOptions(**self._among(ReadOptions))

    def for_preparing(self) -> PrepareOptions:
        return PrepareOptions(**self._among(PrepareOptions), fill_gaps=self.chosen_metric != "euclidean")

    def command(self, files: Sequence[Path]) -> str:
        """What repeats the run: a shell command where there can be one, and otherwise a call in Python."""
        given = self._given()
        if files and all(isinstance(given.get(name, ""), str | os.PathLike) for name in ("method", "like")):
            paths = [f"./{file}" if str(file).startswith("-") else str(file) for file in files]
            flags = [word for name, value in given.items() for word in _words(flag_of(name), value)]
            return shlex.join(["covey", "cluster", *paths, *flags])
        arguments = [repr(list(map(str, files))) if files else "table"]
        arguments += [f"{name}={' '.join(repr(value).splitlines())}" for name, value in given.items()]
        return f"covey.cluster({', '.join(arguments)})"

    def _among(self, others: type) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(others) if hasattr(self, item.name)}

    def _given(self) -> dict[str, Any]:
        values = {item: getattr(self, item.name) for item in fields(self)}
        return {item.name: value for item, value in values.items() if value != item.default and value != {}}

    def _check_values(self) -> None:
        for name in ("k", "min_size", "max_size", "dissolve"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, check_integer(flag_of(name), value, 1))
        self.levels = tuple(sorted({check_integer("Each of --levels", level, 1) for level in self.levels}))
        self.seed = check_integer("--seed", self.seed, 0)
        check_choice("--outliers", self.outliers, ["flag", "aside", "keep"])
        if self.seed >= 2**32:
            raise InputError(f"--seed must be below 2**32, not {self.seed}.")
        if self.height is not None:
            check_number("--height", self.height)
        if self.similarity is not None and check_number("--similarity", self.similarity, -1) > 1:
            raise InputError(f"--similarity must be at most 1, not {self.similarity}.")

    def _check_combination(self) -> None:
        given, method, metric = self._given(), self.chosen_method, self.chosen_metric
        for one, other in _CLASHES:
            if one in given and other in given:
                raise InputError(f"{flag_of(one)} and {flag_of(other)} cannot be used together.")
        for name in given:
            takers = [other.name for other in METHODS.values() if name in other.takes]
            if takers and name not in method.takes:
                raise InputError(f"{method.name} does not take {flag_of(name)}. These methods do: {', '.join(takers)}.")
        if self.similarity is not None and metric not in ANGULAR:
            raise InputError(f"--similarity needs the cosine or correlation metric, not {metric}. Use --height.")
        if metric not in method.metrics:
            raise InputError(f"{method.name} does not take the metric {metric!r}, only {', '.join(method.metrics)}.")
        if self.metric is not None and not method.is_ours:
            raise InputError(f"Give the metric to {method.name} itself.")
        if self.k is not None and method.count_parameter is None:
            raise InputError(f"{method.name} finds its own number of clusters, so it does not take k.")


def _is_single(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__iter__")


def flag_of(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _words(flag: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag if value else f"--no-{flag.removeprefix('--')}"
        return
    if isinstance(value, Mapping):
        value = [f"{name}={setting}" for name, setting in value.items()]
    for item in [value] if _is_single(value) else value:
        yield from (flag, "tab" if item == "\t" else str(item))
