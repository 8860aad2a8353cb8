"""The seven linkages, as values that kernels read as they run."""

from typing import NamedTuple

from covey.compute.jit import inline

LEAST, GREATEST, MEAN = range(3)


class Method(NamedTuple):
    """How the dissimilarity to a merged cluster follows from those to its parts (Lance and Williams 1967)."""

    combine: int
    by_mass: bool = True  # or else the two parts count equally
    of_centres: bool = False  # it stands on the squared distance between centres
    ward: bool = False  # that distance is divided by the sum of the inverse masses
    reducible: bool = True  # no merge brings a cluster nearer to a third, so mutual neighbours merge in any order


METHODS = {
    "single": Method(LEAST),
    "complete": Method(GREATEST),
    "average": Method(MEAN),
    "weighted": Method(MEAN, by_mass=False),
    "ward": Method(MEAN, of_centres=True, ward=True),
    "centroid": Method(MEAN, of_centres=True, reducible=False),
    "median": Method(MEAN, by_mass=False, of_centres=True, reducible=False),
}


@inline
def shares(method: Method, mass: float, other_mass: float) -> tuple[float, float]:
    """Each part's share in a merged cluster."""
    return (mass / (mass + other_mass), other_mass / (mass + other_mass)) if method.by_mass else (0.5, 0.5)
