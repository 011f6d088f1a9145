"""Hyperparameters of the three networks, and their serialization."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

from sensorimotor._utils.validation import (
    validate_bool,
    validate_choice,
    validate_integer,
    validate_number,
    validate_string,
)
from sensorimotor.imagery.networks import ACTIVATIONS
from sensorimotor.imagery.optimizers import LBFGS, Adam, Momentum, Optimizer
from sensorimotor.imagery.shapes import World


@dataclass(frozen=True)
class Design:
    """The architecture and optimizer of one network.

    Parameters
    ----------
    hidden : tuple of int
        Size of each hidden layer. The Elman network needs at least one, and its first is recurrent.
    hidden_units, output_units : {"linear", "tanh", "sigmoid", "steep_sigmoid", "relu"}
        Activation functions.
    optimizer : Momentum, Adam or LBFGS
        An instance of a subclass is saved as its base class, since a file holds no code.
    start_gain : float, default=1.0
        Scale of the Glorot initialization.
    """

    hidden: tuple[int, ...]
    hidden_units: str
    output_units: str
    optimizer: Optimizer
    start_gain: float = 1.0


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of an `ImagerySystem`.

    Parameters
    ----------
    name : str
        Label in the results.
    state, elman, inverse : Design
        Architecture and optimizer of each network.
    focus_px : float
        Default tolerance between a predicted and a detected corner in `ImagerySystem.verify`.
    paper_coding : bool
        If True, use the paper's input encodings and losses. If False, inputs are standardized,
        the Elman network has softmax heads and trains on `Corpus.replayed`, and the inverse
        model predicts saccades relative to the side length.
    """

    name: str
    state: Design
    elman: Design
    inverse: Design
    focus_px: float
    paper_coding: bool

    def to_state(self) -> dict[str, Any]:
        """Return every field as plain values, so a saved model is independent of the defaults."""
        state: dict[str, Any] = _CONVERTER.unstructure(self, Recipe)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Validate the output of `to_state` and rebuild the recipe."""
        return _CONVERTER.structure(state, cls)


PAPER = Recipe(
    "paper",
    state=Design((17,), "sigmoid", "linear", Momentum(30, 1, 0.01, 0.9)),
    # With a gain of 1, sigmoids of slope 20 are saturated at initialization and do not train.
    elman=Design(
        (45,), "steep_sigmoid", "steep_sigmoid", Momentum(100, 8, 0.008, 0.9), start_gain=0.1
    ),
    inverse=Design((20,), "tanh", "tanh", Momentum(30, 1, 0.01, 0.75, nesterov=True)),
    focus_px=30.0,
    paper_coding=True,
)
DEFAULT = Recipe(
    "default",
    state=Design((17,), "tanh", "linear", LBFGS(300), start_gain=0.3),
    elman=Design((45,), "tanh", "linear", Adam(6000, 64, 0.01)),
    inverse=Design((32,), "tanh", "linear", LBFGS(800)),
    focus_px=5.0,
    paper_coding=False,
)
_DEFAULT_ROTATED = replace(
    DEFAULT,
    elman=Design((64,), "tanh", "linear", Adam(10000, 64, 0.01)),
    inverse=Design((40, 40), "tanh", "linear", Adam(12000, 128, 0.01)),
)
RECIPES = {"default": DEFAULT, "paper": PAPER}


def resolve_recipe(recipe: str | Recipe, world: World) -> Recipe:
    """Look up `recipe` if it is a name. "default" selects larger networks in a rotated `world`."""
    if isinstance(recipe, Recipe):
        return _validate_recipe(recipe)
    preset = RECIPES[validate_choice("recipe", recipe, RECIPES)]
    return _DEFAULT_ROTATED if preset is DEFAULT and world.rotated else preset


def _validate_recipe(recipe: Recipe) -> Recipe:
    """Return `recipe` if it can be trained and saved, and otherwise raise with the field's name."""
    validate_string("recipe.name", recipe.name)
    validate_bool("recipe.paper_coding", recipe.paper_coding)
    _validate_positive("recipe.focus_px", recipe.focus_px)
    for key, design in (
        ("state", recipe.state),
        ("elman", recipe.elman),
        ("inverse", recipe.inverse),
    ):
        _validate_design(f"recipe.{key}", design)
    if not len(recipe.elman.hidden):
        raise ValueError("recipe.elman.hidden must have at least one layer, the recurrent one")
    return recipe


def _validate_design(name: str, design: Design) -> None:
    if not isinstance(design, Design):
        raise TypeError(f"{name} must be a Design, got {type(design).__name__}")
    if not isinstance(design.hidden, tuple | list):
        raise TypeError(f"{name}.hidden must be a tuple of layer sizes, got {design.hidden!r}")
    _validate_layer_sizes(f"{name}.hidden", design.hidden)
    validate_choice(f"{name}.hidden_units", design.hidden_units, ACTIVATIONS)
    validate_choice(f"{name}.output_units", design.output_units, ACTIVATIONS)
    _validate_positive(f"{name}.start_gain", design.start_gain)
    optimizer, name = design.optimizer, f"{name}.optimizer"
    if not isinstance(optimizer, Momentum | Adam | LBFGS):
        raise TypeError(
            f"{name} must be an instance of Momentum, Adam, LBFGS or a subclass, got {optimizer!r}"
        )
    for key, value in _CONVERTER.unstructure(optimizer, _get_base_class(optimizer)).items():
        if key == "rate":
            _validate_positive(f"{name}.rate", value)
        elif key == "momentum":
            if not 0 <= validate_number(f"{name}.momentum", value) < 1:
                raise ValueError(f"{name}.momentum must be at least 0 and below 1, got {value}")
        elif key == "nesterov":
            validate_bool(f"{name}.nesterov", value)
        else:
            validate_integer(f"{name}.{key}", value, min_value=int(key == "batch"))


def _validate_positive(name: str, value: float) -> None:
    if not 0 < validate_number(name, value) < math.inf:
        raise ValueError(f"{name} must be finite and above 0, got {value}")


# Serialization. Every stored key is a literal, so renaming a field cannot change the file format.

_CONVERTER = Converter(detailed_validation=False)
_OPTIMIZER_CLASSES: dict[str, type[Optimizer]] = {
    "Momentum": Momentum,
    "Adam": Adam,
    "LBFGS": LBFGS,
}
_OPTIMIZER_NAMES = {cls: name for name, cls in _OPTIMIZER_CLASSES.items()}


def _map_key(key: str, validate: Callable[[str, Any], Any] = lambda _, value: value) -> Any:
    """Store a field under `key`, and load it as `validate(key, value)`."""
    return override(rename=key, struct_hook=lambda value, _: validate(key, value))


def _register_schema(cls: type, *, forbid_extra_keys: bool = False, **fields: Any) -> None:
    structure: Callable[..., Any] = make_dict_structure_fn(
        cls, _CONVERTER, _cattrs_forbid_extra_keys=forbid_extra_keys, **fields
    )
    _CONVERTER.register_structure_hook(cls, structure)
    _CONVERTER.register_unstructure_hook(cls, make_dict_unstructure_fn(cls, _CONVERTER, **fields))


def _validate_layer_sizes(name: str, sizes: Any) -> tuple[int, ...]:
    return tuple(validate_integer(name, size) for size in sizes)


def _get_base_class(optimizer: Optimizer) -> type[Optimizer]:
    return next(cls for cls in _OPTIMIZER_NAMES if isinstance(optimizer, cls))


def _unstructure_design(design: Design) -> dict[str, Any]:
    base_class = _get_base_class(design.optimizer)
    return {
        **_CONVERTER.unstructure(design, Design),
        "optimizer": _CONVERTER.unstructure(design.optimizer, base_class),
        "method": _OPTIMIZER_NAMES[base_class],
    }


def _structure_design(state: dict[str, Any], _: type) -> Design:
    # The optimizer's type tag is a sibling key, which cattrs' tagged unions do not support.
    method = validate_choice("method", state["method"], _OPTIMIZER_CLASSES)
    optimizer = _CONVERTER.structure(state["optimizer"], _OPTIMIZER_CLASSES[method])
    if "start_gain" not in state:  # cattrs would substitute the default.
        raise KeyError("start_gain")
    return _CONVERTER.structure({**state, "optimizer": optimizer}, Design)


def _map_design_key(key: str) -> Any:
    return override(rename=key, struct_hook=_structure_design, unstruct_hook=_unstructure_design)


_register_schema(
    Momentum,
    forbid_extra_keys=True,
    epochs=_map_key("epochs"),
    batch=_map_key("batch"),
    rate=_map_key("rate"),
    momentum=_map_key("momentum"),
    nesterov=_map_key("nesterov"),
)
_register_schema(
    Adam,
    forbid_extra_keys=True,
    steps=_map_key("steps"),
    batch=_map_key("batch"),
    rate=_map_key("rate"),
)
_register_schema(LBFGS, forbid_extra_keys=True, iterations=_map_key("iterations"))
_register_schema(
    Design,
    hidden=_map_key("hidden", _validate_layer_sizes),
    hidden_units=_map_key("hidden_units", partial(validate_choice, choices=ACTIVATIONS)),
    output_units=_map_key("output_units", partial(validate_choice, choices=ACTIVATIONS)),
    optimizer=_map_key("optimizer"),
    start_gain=_map_key("start_gain", validate_number),
)
_register_schema(
    Recipe,
    name=_map_key("name", validate_string),
    state=_map_design_key("state"),
    elman=_map_design_key("elman"),
    inverse=_map_design_key("inverse"),
    focus_px=_map_key("focus_px", validate_number),
    paper_coding=_map_key("paper_coding", validate_bool),
)
