"""Typed columns to the matrix that is clustered, by a recipe that can be saved and applied to new rows."""

from covey.tables.features.fitting import fit_recipe
from covey.tables.features.matrix import Features, nearest_observed
from covey.tables.features.options import SCALINGS, PrepareOptions
from covey.tables.features.recipe import Recipe
from covey.tables.features.roles import Role, choose_roles

__all__ = ["SCALINGS", "Features", "PrepareOptions", "Recipe", "Role", "choose_roles", "fit_recipe", "nearest_observed"]
