"""Choosing a recipe for the columns that form the clusters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from covey.tables.column import Column
from covey.tables.features import relations
from covey.tables.features.categories import ASSOCIATED_WEIGHT, MOST_CATEGORIES, CategoryStep, fit_category
from covey.tables.features.embeddings import fit_embedding
from covey.tables.features.numbers import CLIP, NumberStep, fit_number
from covey.tables.features.options import PrepareOptions
from covey.tables.features.recipe import Recipe
from covey.tables.features.step import Step, take
from covey.tables.features.text import fit_text
from covey.tables.features.vectors import fit_vectors
from covey.tables.source import InputError, counted, find_name, listed

NEAR_COPY, CORRELATED, ASSOCIATED = 0.98, 0.9, 0.3
MANY_GAPS, FEW_GAPS = 0.05, 5
SAMPLE = 5_000  # rows on which columns are compared
PCA_SAMPLE = 50_000
INDICATOR_CELLS, FEWEST_CATEGORIES = 40_000_000, 5  # A long table keeps fewer categories, to bound its memory.

type Fitted = dict[str, tuple[Step, str]]  # by column: its step, and what that does in words


def fit_recipe(columns: Sequence[Column], options: PrepareOptions | None = None) -> Recipe:
    """The recipe for the columns that `choose_roles` marked as used."""
    options = options or PrepareOptions()
    if options.embeddings and not any(column.kind == "text" for column in columns):
        raise InputError("--embeddings needs a column of text to cluster. Name one with --kind COL=text.")
    fitted, notes = _fit_steps(columns, options), list[str]()
    if options.scaling == "default":
        sample = _sample(columns, SAMPLE, options.seed)
        notes += _share_among_copies(fitted, sample)
        _promote_associated(fitted, sample)
    for name, weight in options.weights.items():
        if weight:  # A column that is weighted 0 only describes.
            _reweigh(fitted, find_name(name, list(fitted)), float(weight), f"weighted {weight:g}")

    recipe = Recipe([step for step, _ in fitted.values()], unit_rows=options.scaling == "unit", notes=notes)
    recipe = replace(recipe, decisions={name: said for name, (_, said) in fitted.items()})
    recipe = _settle_gaps(recipe, columns, may_leave_out=not (options.fill_gaps or options.pca or recipe.unit_rows))
    return _with_pca(recipe, _sample(columns, PCA_SAMPLE, options.seed), options.pca) if options.pca else recipe


def _fit_steps(columns: Sequence[Column], options: PrepareOptions) -> Fitted:
    numbers = {column.name: column for column in columns if _holds_numbers(column)}
    vectors = fit_vectors(list(numbers.values())) if options.scaling == "default" else {}
    indicators = INDICATOR_CELLS // max(len(columns[0].values) * (len(columns) - len(numbers)), 1)

    def fit(column: Column) -> tuple[Step, str]:
        if not _present(column).any():
            raise InputError(f"{column.name!r} is empty, so it cannot form clusters.")
        if column.name in numbers:
            return vectors.get(column.name) or fit_number(column, options.scaling)
        if column.kind != "text":
            return fit_category(column, min(max(indicators, FEWEST_CATEGORIES), MOST_CATEGORIES))
        return fit_embedding(column, options.embeddings) if options.embeddings else fit_text(column, options.seed)

    return {column.name: fit(column) for column in columns}


def _holds_numbers(column: Column) -> bool:
    """An id that is used on request is taken for what it looks like."""
    if column.kind == "id":
        return bool(2 * np.isfinite(column.values).sum() > _present(column).sum())
    return column.kind in ("number", "date")


def _present(column: Column) -> np.ndarray:
    if column.words is None or column.kind == "date":
        return np.isfinite(column.values)
    return column.words.is_not_null().to_numpy()


def _sample(columns: Sequence[Column], count: int, seed: int) -> Sequence[Column]:
    if len(columns[0].values) <= count:
        return columns
    rows = np.sort(np.random.default_rng(seed).choice(len(columns[0].values), count, replace=False))
    return [take(column, rows) for column in columns]


def _reweigh(fitted: Fitted, name: str, factor: float, why: str) -> None:
    step, said = fitted[name]
    fitted[name] = replace(step, weight=step.weight * factor), f"{said}; {why}"


def _share_among_copies(fitted: Fitted, sample: Sequence[Column]) -> list[str]:
    """Give near copies one weight between them, and report looser blocks: to merge those would destroy signal."""
    steps = [(fitted[column.name][0], column) for column in sample]
    steps = [(step, column) for step, column in steps if isinstance(step, NumberStep) and step.clip]
    if not 1 < len(steps) <= relations.MOST_COMPARED:
        return []
    encoded = [step.encode(column) for step, column in steps]
    rows = np.hstack([part.values for part in encoded]).clip(-CLIP, CLIP)
    strengths = relations.correlations(rows, np.column_stack([part.known for part in encoded]))
    names, notes = [step.name for step, _ in steps], []
    copies = relations.blocks(strengths, NEAR_COPY)
    for block in copies:
        notes.append(f"Near copies share one weight: {listed([repr(names[n]) for n in block])}.")
        for n in block:
            _reweigh(fitted, names[n], len(block) ** -0.5, f"shares one weight among {len(block)} near copies")
    for block in relations.blocks(strengths, CORRELATED):
        if block not in copies:
            notes.append(
                f"Correlated at 0.9 or more, and each counts in full: {listed([repr(names[n]) for n in block])}."
            )
    return notes


def _promote_associated(fitted: Fitted, sample: Sequence[Column]) -> None:
    """A category on its own would split the rows for no better reason than that it is discrete."""
    columns = [column for column in sample if isinstance(fitted[column.name][0], CategoryStep)]
    if len(columns) < 2:
        return
    encoded = (fitted[column.name][0].encode(column) for column in columns)
    strengths = relations.strongest_associations([(part.values == 1) & part.known[:, None] for part in encoded])
    for column, strength in zip(columns, strengths, strict=True):
        if strength >= ASSOCIATED:
            factor = ASSOCIATED_WEIGHT / fitted[column.name][0].weight
            _reweigh(fitted, column.name, factor, "counts in full, since it goes with another category")


def _settle_gaps(recipe: Recipe, columns: Sequence[Column], may_leave_out: bool) -> Recipe:
    """Set aside rows with under a third of a typical row's cells, and choose what the others' gaps count as."""
    present = np.array([_present(column) for column in columns])
    cells = present.sum(axis=0, dtype=np.int32)
    fewest = int(np.ceil(np.median(cells[cells > 0]) / 3))
    usable = cells >= fewest
    gaps = np.count_nonzero(usable & ~present, axis=1)
    by_observed = may_leave_out and bool(gaps.sum() > max(MANY_GAPS * usable.sum() * len(columns), FEW_GAPS))
    notes = []
    if gaps.any():
        where = listed([f"{columns[n].name!r} ({gaps[n]:,})" for n in np.argsort(-gaps, kind="stable") if gaps[n]])
        count = counted(gaps.sum(), "gap")
        how = f"Left {count} out of the distances" if by_observed else f"Filled {count} with the column's typical value"
        notes.append(f"{how}: {where}.")
    return replace(recipe, fewest_cells=fewest, by_observed=by_observed, notes=notes + recipe.notes)


def _with_pca(recipe: Recipe, sample: Sequence[Column], wanted: float) -> Recipe:
    rows = recipe.apply(sample).rows
    if wanted > min(rows.shape):
        raise InputError(f"--pca is {wanted:g}, but the table has only {counted(min(rows.shape), 'component')}.")
    mean = rows.mean(axis=0)
    deviations = rows - mean
    with threadpool_limits(1):  # BLAS rounds differently at each thread count.
        _, sizes, axes = np.linalg.svd(np.linalg.qr(deviations, "r"), full_matrices=False)
    shares = np.cumsum((sizes / sizes[0]) ** 2) if sizes[0] else np.ones(len(sizes))
    shares /= shares[-1]
    count = int(wanted if wanted >= 1 else np.searchsorted(shares, wanted) + 1)
    axes = axes[:count].T
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(count)])
    note = f"Kept {counted(count, 'principal component')}, with {shares[count - 1]:.0%} of the variance."
    return replace(recipe, projection=np.vstack([axes, np.einsum("j,jk", mean, axes)]), notes=[*recipe.notes, note])
