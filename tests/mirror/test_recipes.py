import json

import pytest

from sensorimotor.mirror import RECIPES, Recipe


@pytest.mark.parametrize("name", ["kapa", "f6__alpha", "f5__kappa"])
def test_changed_unknown_name_lists_choices(name):
    with pytest.raises(ValueError, match=f"'kappa' or .*'f5__alpha' or .* got '{name}'"):
        RECIPES["default"].changed(**{name: 1})


@pytest.mark.parametrize(
    "changes", [{}, {"learning_rate": 0.1, "f5__sigma": 2}], ids=["pairs", "scalars"]
)
def test_recipe_json_round_trip(changes):
    recipe = RECIPES["default"].changed(**changes)
    restored = Recipe.from_dict(json.loads(json.dumps(recipe.to_dict())))
    # `repr` also distinguishes 9 from 9.0, which results.json would show.
    assert repr(restored) == repr(recipe)


def test_from_dict_rejects_unknown_key():
    with pytest.raises(TypeError, match="kapa"):
        Recipe.from_dict(RECIPES["default"].to_dict() | {"kapa": 1})
