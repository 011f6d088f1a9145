"""Hyperparameters of `MirrorSystem`, and their serialization."""

import math
from copy import deepcopy
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from cattrs import Converter, ForbiddenExtraKeysError
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from sensorimotor._utils.validation import validate_choice, validate_shape
from sensorimotor.maps import MergeSOM

_MAP_NAMES = ("f5", "stsp")


@dataclass(frozen=True)
class MapRecipe:
    """Hyperparameters of one phase A map, passed to `MergeSOM`.

    Attributes
    ----------
    shape : tuple of int
        Lattice size, `(rows, cols)`.
    alpha : float
        Weight of the context term in the distance (Eq. 1).
    beta : float
        Weight of the previous BMU's context in the merged context (Eq. 2).
    epochs : int
        Number of passes over the data.
    learning_rate, sigma : tuple of float
        First and last learning rate and neighborhood width.
    """

    shape: tuple[int, int]
    alpha: float
    beta: float
    epochs: int
    learning_rate: tuple[float, float]
    sigma: tuple[float, float]

    def create_map(self, **params: Any) -> MergeSOM:
        """Return an unfitted map that follows the paper's rule, with the further `params`."""
        return MergeSOM(**asdict(self), method="online", initial_context="zero", **params)

    def shrunk_to(self, most_units: float) -> Self:
        """Return a copy with about `most_units` units and the same aspect ratio.

        A recipe with at most `most_units` units is returned unchanged.
        """
        rows, cols = validate_shape(self.shape)
        factor = math.sqrt(most_units / (rows * cols))
        if factor >= 1:
            return self
        return replace(self, shape=(max(2, round(rows * factor)), max(2, round(cols * factor))))


@dataclass(frozen=True)
class Recipe:
    """Hyperparameters of both training phases of a `MirrorSystem`.

    Attributes
    ----------
    f5, stsp : MapRecipe
        The motor map and the visual map of phase A.
    alpha, beta : float
        As in `MapRecipe`, for F5's visual codebook (Eq. 5).
    kappa : float
        Weight of the motor distance in the BMU search of phase B (Eq. 6).
    steps : int
        Number of phase B steps. It is raised to one pass over the data if that is longer.
    learning_rate, sigma : tuple of float
        First and last learning rate and neighborhood width of phase B.
    blends : int
        Number of interpolated training views between each view and the next.
    steps_per_unit : float
        Minimum number of training samples per STSp unit; STSp shrinks to meet it, and 0 disables
        this. F5 learns nothing about a unit that is never a BMU, so an oversized STSp does not
        generalize.
    scale_per_view : bool
        Whether to scale each view separately. If true, `observe` requires `view`.
    graded : bool, default=False
        Whether STSp outputs `exp(-distance)` for every unit instead of a one-hot BMU.
    normalize : bool, default=False
        Whether to treat sentinel values in the training data as missing, and to remove each
        frame's position and size in the image. The latter needs three or more interleaved x, y
        keypoints, and is skipped for other frames.
    max_map_steps : int, default=0
        Limits each phase A map to as many epochs as fit in this number of steps, but at least one.
        0 disables the limit.
    """

    f5: MapRecipe
    stsp: MapRecipe
    alpha: float
    beta: float
    kappa: float
    steps: int
    learning_rate: tuple[float, float]
    sigma: tuple[float, float]
    blends: int
    steps_per_unit: float
    scale_per_view: bool
    graded: bool = False
    normalize: bool = False
    max_map_steps: int = 0

    def changed(self, **changes: Any) -> Self:
        """Return a copy with the given hyperparameters replaced.

        Parameters
        ----------
        **changes
            New values by attribute name. A map's attributes are nested, as in `f5__alpha`.

        Examples
        --------
        >>> RECIPES["paper"].changed(kappa=0.5, f5__alpha=0.2).f5.alpha
        0.2
        """
        valid_names = [field.name for field in fields(self)]
        valid_names += [f"{name}__{field.name}" for name in _MAP_NAMES for field in fields(self.f5)]
        recipe = self
        for name, value in changes.items():
            validate_choice("recipe parameter", name, valid_names)
            attribute, _, nested_attribute = name.partition("__")
            if nested_attribute:
                value = replace(getattr(recipe, attribute), **{nested_attribute: value})
            recipe = replace(recipe, **{attribute: value})
        return recipe

    def to_dict(self) -> dict[str, Any]:
        """Convert to the nested dictionary that saved models and results.json store."""
        settings: dict[str, Any] = _CONVERTER.unstructure(self)
        return settings

    @classmethod
    def from_dict(cls, settings: dict[str, Any]) -> Self:
        """Build a recipe from the output of `to_dict`. Lists become tuples."""
        try:
            return _CONVERTER.structure(settings, cls)
        except ForbiddenExtraKeysError as error:
            raise TypeError(f"settings has unknown keys {sorted(error.extra_fields)}") from None


def _restore_tuple(value: Any, _annotation: Any) -> Any:
    # No cast to the annotated type: `fit` validates values, and accepts a scalar for a pair.
    return tuple(value) if isinstance(value, list) else value


def _register_keys(recipe_class: type, /, **stored_keys: str) -> None:
    """Serialize each attribute of `recipe_class` under its key in `stored_keys`."""
    overrides: dict[str, Any] = {
        attribute: override(rename=key)
        if attribute in _MAP_NAMES
        else override(rename=key, struct_hook=_restore_tuple, unstruct_hook=deepcopy)
        for attribute, key in stored_keys.items()
    }
    _CONVERTER.register_structure_hook_factory(
        lambda cls: isinstance(cls, type) and issubclass(cls, recipe_class),
        lambda cls: make_dict_structure_fn(cls, _CONVERTER, **overrides),
    )
    _CONVERTER.register_unstructure_hook_factory(
        lambda cls: isinstance(cls, type) and issubclass(cls, recipe_class),
        lambda cls: make_dict_unstructure_fn(cls, _CONVERTER, **overrides),
    )


# The keys belong to the file format, so they stay fixed if an attribute is renamed.
_CONVERTER = Converter(forbid_extra_keys=True, detailed_validation=False)
_register_keys(
    MapRecipe,
    shape="shape",
    alpha="alpha",
    beta="beta",
    epochs="epochs",
    learning_rate="learning_rate",
    sigma="sigma",
)
_register_keys(
    Recipe,
    f5="f5",
    stsp="stsp",
    alpha="alpha",
    beta="beta",
    kappa="kappa",
    steps="steps",
    learning_rate="learning_rate",
    sigma="sigma",
    blends="blends",
    steps_per_unit="steps_per_unit",
    scale_per_view="scale_per_view",
    graded="graded",
    normalize="normalize",
    max_map_steps="max_map_steps",
)

RECIPES = {
    "default": Recipe(
        f5=MapRecipe((12, 12), 0.3, 0.7, 50, (0.3, 0.03), (6.0, 0.3)),
        stsp=MapRecipe((32, 32), 0.3, 0.7, 25, (0.2, 0.03), (3.0, 0.2)),
        alpha=0.5,
        beta=0.6,
        kappa=0.9,
        steps=19_200,
        learning_rate=(0.007, 0.007),
        sigma=(1.5, 0.7),
        blends=3,
        steps_per_unit=7,
        scale_per_view=False,
        normalize=True,
        max_map_steps=1_000_000,
    ),
    # The paper specifies the shapes, alphas, betas and kappa. The other values are ours.
    "paper": Recipe(
        f5=MapRecipe((12, 12), 0.8, 0.9, 50, (0.1, 0.01), (6.0, 0.5)),
        stsp=MapRecipe((16, 16), 0.4, 0.8, 50, (0.1, 0.01), (8.0, 0.5)),
        alpha=0.3,
        beta=0.6,
        kappa=0.9,
        steps=57_600,
        learning_rate=(0.1, 0.01),
        sigma=(6.0, 0.5),
        blends=0,
        steps_per_unit=0,
        scale_per_view=True,
    ),
}

# The arguments of `Recipe.changed` that remove the context from all three BMU searches.
NO_CONTEXT_CHANGES = {"f5__alpha": 0.0, "stsp__alpha": 0.0, "alpha": 0.0}


def resolve_recipe(recipe: str | Recipe) -> Recipe:
    """Look up a recipe name in `RECIPES`. A `Recipe` is returned unchanged."""
    if isinstance(recipe, Recipe):
        return recipe
    return RECIPES[validate_choice("recipe", recipe, RECIPES)]
