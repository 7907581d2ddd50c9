"""The recipes: every module here that defines `RECIPE` is one, under the module's name."""

from importlib import import_module
from pkgutil import iter_modules

from belcb.data.dataset import Dataset
from belcb.recipes.recipe import Recipe

__all__ = ["DEFAULT_RECIPE", "RECIPES", "Recipe", "recipe_of"]

DEFAULT_RECIPE = "triples"


def find_recipes() -> dict[str, Recipe]:
    modules = {m.name: import_module(f"{__name__}.{m.name}") for m in iter_modules(__path__)}
    return {name: module.RECIPE for name, module in modules.items() if hasattr(module, "RECIPE")}


RECIPES = find_recipes()


def recipe_of(dataset: Dataset) -> Recipe:
    """The recipe that a dataset names. For a dataset made elsewhere, the one that has its tags."""
    if dataset.parts:  # Each part has its own.
        return RECIPES[DEFAULT_RECIPE]
    if dataset.provenance.recipe in RECIPES:
        return RECIPES[dataset.provenance.recipe]
    tags = {tag.name for tag in dataset.tags}
    for recipe in RECIPES.values():
        if recipe.tags and all(tag.name in tags for tag in recipe.tags):
            return recipe
    return RECIPES[DEFAULT_RECIPE]
