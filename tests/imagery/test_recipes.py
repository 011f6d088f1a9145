import json
from dataclasses import dataclass, replace

import pytest

from sensorimotor import load
from sensorimotor.imagery import ImagerySystem
from sensorimotor.imagery.optimizers import Adam
from sensorimotor.imagery.recipes import DEFAULT, PAPER, Recipe


@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=lambda recipe: recipe.name)
def test_recipe_json_round_trip(recipe):
    assert Recipe.from_state(json.loads(json.dumps(recipe.to_state()))) == recipe


@pytest.mark.parametrize("key", DEFAULT.to_state()["elman"])
def test_from_state_missing_key(key):
    state = DEFAULT.to_state()
    del state["elman"][key]
    with pytest.raises(KeyError, match=key):
        Recipe.from_state(state)


@pytest.mark.parametrize(
    ("key", "value"),
    [("hidden", [0]), ("hidden_units", "gelu"), ("method", "SGD"), ("start_gain", "1")],
)
def test_from_state_invalid_value(key, value):
    state = DEFAULT.to_state()
    state["elman"][key] = value
    with pytest.raises((TypeError, ValueError), match=f"{key} must be"):
        Recipe.from_state(state)


@dataclass(frozen=True)
class LabeledAdam(Adam):
    label: str = "mine"


@pytest.mark.parametrize(
    "changes",
    [{"hidden": (8, 8)}, {"hidden_units": "relu"}, {"optimizer": LabeledAdam(5, 32, 0.01)}],
    ids=lambda changes: next(iter(changes)),
)
def test_edited_recipe_save_round_trip(corpus, create_recipe, tmp_path, changes):
    recipe = create_recipe(5, 2)
    recipe = replace(recipe, elman=replace(recipe.elman, **changes))
    system = ImagerySystem(recipe, random_state=0).fit(corpus[:20])
    system.save(tmp_path / "model")
    path_deg = corpus.fixations_deg[0]
    expected = system.memory_.predict_beliefs(path_deg)
    assert load(tmp_path / "model").memory_.predict_beliefs(path_deg) == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden": ()}, "hidden must have at least one layer"),
        ({"hidden": 8}, "hidden must be a tuple"),
        ({"hidden_units": "gelu"}, "hidden_units must be"),
        ({"optimizer": Adam}, "optimizer must be an instance"),
        ({"optimizer": Adam(5, 0, 0.01)}, "optimizer.batch must be"),
        ({"optimizer": Adam(5, 32, float("nan"))}, "optimizer.rate must be"),
    ],
)
def test_fit_invalid_design(corpus, changes, message):
    recipe = replace(DEFAULT, elman=replace(DEFAULT.elman, **changes))
    with pytest.raises((TypeError, ValueError), match=f"recipe.elman.{message}"):
        ImagerySystem(recipe).fit(corpus)
