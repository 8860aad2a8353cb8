"""Units that are written in cells, and which of them turn into each other by a fixed factor."""

_POUND, _INCH = 453.59237, 0.0254
# By measure, the size of each spelling. They are in lower case, and lack a plural's s after three letters or more.
_MEASURES: list[dict[str, float]] = [
    {"mg": 1e-3, "g gram": 1, "kg kgs kilo": 1e3, "oz ounce": _POUND / 16, "lb lbs pound": _POUND},
    {"mm": 1e-3, "cm": 1e-2, "m metre meter": 1, "km kms": 1e3}
    | {"in inch inche": _INCH, "ft foot feet": 12 * _INCH, "yd yard": 36 * _INCH, "mi mile": 63_360 * _INCH},
    {"ml": 1, "cl": 10, "dl": 100, "l litre liter": 1e3},
    {"ms": 1e-3, "s sec second": 1, "min minute": 60, "h hr hrs hour": 3_600, "d day": 86_400, "week": 604_800},
    {"month": 1, "yr yrs year": 12},
    {"km/h kph": 1, "mph": 1.609344, "m/s": 3.6},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"$ us$ usd": 1},
    {"€ eur": 1},
    {"£ gbp": 1},
]
_SIZES = [{word: size for words, size in measure.items() for word in words.split()} for measure in _MEASURES]


def factors_into(unit: str) -> dict[str, float]:
    """What to multiply by to reach this unit, from itself and from each other unit of its measure."""
    sizes = next((sizes for sizes in _SIZES if unit in sizes), {unit: 1})
    return {other: size / sizes[unit] for other, size in sizes.items()}
