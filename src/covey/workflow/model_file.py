"""The format of model.covey: a model's fields as JSON and arrays, and every check on the way back."""

import re
from pathlib import Path
from typing import Any

import numpy as np

import covey
from covey.compute.metrics import METRICS
from covey.explain import OutlierModel
from covey.kmeans.prototypes import Prototypes
from covey.tables.features import Recipe
from covey.tables.features.step import checked
from covey.tables.recognise import Settled
from covey.tables.source import InputError
from covey.workflow.archive import DAMAGE, Arrays, read_archive, write_archive

FORMAT, VERSION = "covey model", 1
_PLAIN = {"method": str, "settled": dict, "headings": dict, "outlier_share": float, "sets_outliers_aside": bool}
_HIGHEST_NUMBER, _FARTHEST = 10**7, 1e150  # of a cluster; of a prototype, whose square must not overflow


def write(path: Path, model: dict[str, Any]) -> None:
    """Write a `Model`'s fields."""
    prototypes, sizes = model["prototypes"], model["sizes"]
    (recipe, recipe_arrays), (outliers, outlier_arrays) = model["recipe"].to_data(), model["outliers"].to_data()
    data = {"format": FORMAT, "version": VERSION, "written_by": covey.__version__}
    data |= {name: model[name] for name in _PLAIN} | {
        "clusters": [
            {"cluster": number, "name": name, "size": sizes[number]} for number, name in model["names"].items()
        ],
        "metric": prototypes.metric,
        "agreement": prototypes.agreement,
        "levels": list(model["levels"]),
        "recipe": recipe,
        "outliers": outliers,
    }
    arrays = {"prototypes": prototypes.points, "clusters": prototypes.clusters, "sizes": prototypes.sizes}
    write_archive(path, data, arrays | model["levels"] | recipe_arrays | outlier_arrays)


def read(path: Path) -> dict[str, Any]:
    """A `Model`'s fields."""
    try:
        data, arrays = read_archive(path)
        if checked(data, dict)["format"] != FORMAT or checked(data["version"], int) < 1:
            raise ValueError("its format is unknown")
        if data["version"] > VERSION:
            raise InputError(f"Its format is version {data['version']}, and this covey reads {VERSION}. Upgrade covey.")
        return _fields(data, arrays)
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (KeyError, *DAMAGE) as error:
        cause = "a part is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged, or is not a covey model: {cause:.200}.") from None


def _fields(data: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    fields = {name: checked(data[name], expected) for name, expected in _PLAIN.items()}
    fields["settled"] = vars(Settled.from_data(fields["settled"]))
    checked(list(fields["headings"].values()), list[str])
    clusters = [checked(cluster, dict) for cluster in checked(data["clusters"], list)]
    names = {checked(cluster["cluster"], int): checked(cluster["name"], str) for cluster in clusters}
    sizes = {cluster["cluster"]: checked(cluster["size"], int) for cluster in clusters}
    recipe, outliers = Recipe.from_data(data["recipe"], arrays), OutlierModel.from_data(data["outliers"], arrays)
    prototypes = _prototypes(data, arrays)
    levels = {name: _whole_numbers(arrays[name], prototypes.points) for name in checked(data["levels"], list[str])}
    sound = (
        prototypes.points.shape[1] == recipe.width
        and outliers.points.shape[1] == sum(step.width for step in recipe.steps)
        and outliers.usual.shape[1] == len(recipe.steps)
        and (prototypes.metric == "euclidean" or not recipe.by_observed)
        and set(prototypes.clusters.tolist()) == set(names)
        and max(names) <= _HIGHEST_NUMBER
        and min(sizes.values()) > 0
        and all(re.fullmatch(r"level_\d+", name) for name in levels)
        and all(0 <= share <= 1 for share in (prototypes.agreement, fields["outlier_share"]))
    )
    if not sound:
        raise ValueError("its parts do not fit together")
    parts = {"names": names, "sizes": sizes, "prototypes": prototypes, "levels": levels}
    return fields | parts | {"recipe": recipe, "outliers": outliers}


def _prototypes(data: dict[str, Any], arrays: Arrays) -> Prototypes:
    points = checked(arrays["prototypes"], np.ndarray).astype(np.float64)
    if points.ndim != 2 or not points.size or np.abs(points).max() > _FARTHEST or data["metric"] not in METRICS:
        raise ValueError("its prototypes cannot be measured")
    clusters, sizes = (_whole_numbers(arrays[name], points) for name in ("clusters", "sizes"))
    return Prototypes(points, clusters, sizes.astype(float), sizes, data["metric"], checked(data["agreement"], float))


def _whole_numbers(array: np.ndarray, points: np.ndarray) -> np.ndarray:
    if array.dtype.kind != "i" or array.shape != (len(points),) or array.min() < 0:
        raise ValueError("its prototypes are wrongly labelled")
    return array.astype(np.int64)
