"""Variables in loops (LF001 to LF003), amid varied helpers, nesting, scopes and name clashes."""

from generator.case import Case
from generator.structure.program import program
from generator.structure.recipes import draw_recipe


def recipe_case(recipe):
    texts = program(recipe, correct=False), program(recipe, correct=True)
    return Case(*texts, {"strategy": recipe.strategy}, has_one_mistake=False)


def write(draw):
    return recipe_case(draw_recipe(draw))
