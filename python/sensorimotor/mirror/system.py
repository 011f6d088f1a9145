"""The `MirrorSystem` estimator: its training and serialization."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from sensorimotor import _engine
from sensorimotor._engine import MirrorPairs, SamplingOptions, TrainingSchedule
from sensorimotor._utils.progress import show_progress
from sensorimotor._utils.validation import (
    FloatArray,
    RandomStateLike,
    create_rng,
    validate_endpoints,
    validate_finite_array,
    validate_integer,
    validate_number,
)
from sensorimotor.maps import MergeSOM
from sensorimotor.maps._estimator import update_atomically
from sensorimotor.mirror._inference import FittedMirrorSystem
from sensorimotor.mirror._observation import (
    compute_label_fractions,
    compute_link,
    compute_novelty_threshold,
    estimate_link,
)
from sensorimotor.mirror._preprocessing import (
    validate_actions,
    validate_paired_sequences,
    validate_sequence_list,
    validate_sequences,
)
from sensorimotor.mirror._training_data import prepare_motor, prepare_visual
from sensorimotor.mirror.recipes import MapRecipe, Recipe, resolve_recipe

_MAX_INITIAL_WEIGHT = 0.01


class MirrorSystem(FittedMirrorSystem):
    """Unsupervised mirror-neuron model of a motor map (F5) and a visual map (STSp).

    Phase A trains each Merge SOM on its own sequences. Phase B freezes F5's motor codebook and
    trains a second codebook on STSp's output, so that F5 can select its best matching unit (BMU)
    from visual input alone. Training uses no labels: `label_units` names F5's units afterwards,
    and `predict` then recognizes actions.

    Parameters
    ----------
    recipe : {"default", "paper"} or Recipe, default="default"
        Hyperparameters of both phases.
    progress : bool, default=True
        Whether a long fit shows a progress bar in a terminal or notebook.
    random_state : int, Generator or RandomState, optional
        Controls initialization, view blending and sample order.

    Attributes
    ----------
    f5_, stsp_ : MergeSOM
        The phase A maps. Their inputs are scaled to [-1, 1]; see `scale`.
    sts_weights_, sts_context_weights_ : ndarray of shape (n_f5_units, n_stsp_units)
        F5's visual codebook and its context weights, from phase B.
    link_ : ndarray of shape (n_stsp_units, n_f5_units)
        The Hebbian link: how often each F5 unit was the motor BMU, given STSp's BMU.
    novelty_threshold_ : float or None
        A frame is novel if STSp's BMU distance exceeds it. Assign a lower value to reject more
        sequences as unknown, or None to reject none.
    classes_ : ndarray of shape (n_classes,) or None
        The sorted actions given to `label_units`.
    label_fractions_ : ndarray of shape (n_f5_units, n_classes) or None
        Each unit's class-balanced fractions of motor hits.
    recipe_ : Recipe
        The resolved `recipe`.
    n_views_ : int
        Number of views per training movement, excluding blends.

    Examples
    --------
    >>> from sensorimotor.mirror import record_grasps
    >>> data = record_grasps(instances=2, random_state=0)
    >>> system = MirrorSystem(random_state=0).fit(data.motor, data.visual)
    >>> system.execute(data.motor[0]).shape, system.observe(data.visual[0][2]).shape
    ((16,), (16,))
    >>> system.label_units(data.motor, data.grasps).predict([data.visual[0][2]])
    ['power']
    """

    _SAVED_PARAMS = ("progress", "random_state", "recipe")

    def __init__(
        self,
        recipe: str | Recipe = "default",
        *,
        progress: bool = True,
        random_state: RandomStateLike = None,
    ) -> None:
        self.recipe = recipe
        self.progress = progress
        self.random_state = random_state

    @update_atomically
    def fit(self, motor: Any, visual: Any) -> Self:
        """Train both phases on unscaled recordings, in which NaN is a missing value.

        Parameters
        ----------
        motor : list of array-like of shape (n_steps, n_joints)
            Joint values of each movement.
        visual : list of array-like of shape (n_views, n_steps, n_coordinates)
            Image coordinates of each movement. Blending assumes views ordered by azimuth.

        Returns
        -------
        self : MirrorSystem
        """
        recipe = self.recipe_ = resolve_recipe(self.recipe)
        rng = create_rng(self.random_state)
        motor, visual = validate_paired_sequences(motor, visual)
        self.n_views_ = len(visual[0])
        motor, self._motor_range = prepare_motor(motor, recipe)
        visual, normalizer, self._visual_range = prepare_visual(visual, recipe, rng)
        self._frame_precision = normalizer.precision if normalizer else None

        visual_sequences = [sequence for views in visual for sequence in views]
        self.f5_ = self._fit_map(recipe.f5, motor, rng)
        self.stsp_ = self._fit_map(_size_stsp(recipe, visual_sequences), visual_sequences, rng)

        repeated_motor = [movement for movement in motor for _ in visual[0]]
        self._fit_visual_codebook(repeated_motor, visual_sequences, rng)
        self._fit_link(repeated_motor, visual_sequences)
        self.classes_ = self.label_fractions_ = None
        return self

    @update_atomically
    def label_units(self, motor: Any, actions: Any) -> Self:
        """Name F5's units from movement alone. This changes no weight.

        Parameters
        ----------
        motor : list of array-like of shape (n_steps, n_joints)
            Unscaled joint values, usually of the training movements.
        actions : array-like of shape (n_movements,)
            The action of each movement: all strings or all numbers.

        Returns
        -------
        self : MirrorSystem
        """
        movements = validate_sequence_list("motor", motor, "movement")
        classes, class_indices = np.unique(
            validate_actions("actions", actions, len(movements)), return_inverse=True
        )
        bmus = self.execute(movements)
        self.label_fractions_ = compute_label_fractions(bmus, class_indices, len(self.f5_.weights_))
        self.classes_ = classes
        return self

    def _fit_map(
        self, recipe: MapRecipe, sequences: list[FloatArray], rng: np.random.Generator
    ) -> MergeSOM:
        """Run phase A for one map."""
        if max_steps := validate_integer("max_map_steps", self.recipe_.max_map_steps, min_value=0):
            max_epochs = max(1, max_steps // sum(map(len, sequences)))
            recipe = replace(
                recipe, epochs=min(validate_integer("epochs", recipe.epochs), max_epochs)
            )
        seed = int(rng.integers(2**32))
        return recipe.create_map(progress=self.progress, random_state=seed).fit(sequences)

    def _fit_visual_codebook(
        self, motor: list[FloatArray], visual: list[FloatArray], rng: np.random.Generator
    ) -> None:
        """Run phase B on scaled sequences, where `motor[i]` is paired with `visual[i]`."""
        recipe, motor_dataset = self.recipe_, validate_sequences("motor", motor)
        shape = len(self.f5_.weights_), len(self.stsp_.weights_)
        _engine.validate_lattice(self.f5_._build_lattice(), shape[1])
        self.sts_weights_ = rng.uniform(0, _MAX_INITIAL_WEIGHT, shape)
        self.sts_context_weights_ = np.zeros(shape)

        stsp_output = self._compute_stsp_output(validate_sequences("visual", visual).load_all())
        kappa = validate_number("kappa", recipe.kappa)
        pairs = MirrorPairs(self.f5_._build_map(), motor_dataset.load_all(), stsp_output, kappa)
        n_steps = max(validate_integer("steps", recipe.steps), motor_dataset.n_steps)
        schedule = TrainingSchedule(
            validate_endpoints("learning_rate", recipe.learning_rate),
            validate_endpoints("sigma", recipe.sigma),
            n_steps,
        )
        sampling = SamplingOptions(0, n_steps, shuffle_seed=int(rng.integers(2**63)))
        with show_progress("Phase B", n_steps, self.progress) as report_progress:
            weights, context_weights, _ = _engine.train_mirror(
                self._build_visual_map(), pairs, schedule, sampling, report_progress
            )
        assert context_weights is not None
        self.sts_weights_, self.sts_context_weights_ = weights, context_weights

    def _fit_link(self, motor: list[FloatArray], visual: list[FloatArray]) -> None:
        """Set the link and the novelty threshold from scaled, paired sequences."""
        dataset = validate_sequences("visual", visual)
        batch, motor_batch = dataset.load_all(), validate_sequences("motor", motor).load_all()
        self.link_ = compute_link(
            self._run_stsp("bmus", batch),
            self._run_f5("bmus", "motor", motor_batch),
            self.stsp_.weights_,
            len(self.f5_.weights_),
        )
        distances = dataset.restore_shape(self._run_stsp("bmu_distances", batch))
        self.novelty_threshold_ = compute_novelty_threshold(distances, batch.values)

    def _dump_fitted_state(self) -> dict[str, Any]:
        return {
            "recipe": self.recipe_.to_dict(),
            "n_views": self.n_views_,
            "motor_range": self._motor_range,
            "visual_range": self._visual_range,
            "f5": self.f5_,
            "stsp": self.stsp_,
            "sts_weights": self.sts_weights_,
            "sts_context_weights": self.sts_context_weights_,
            "frame_precision": self._frame_precision,
            "link": self.link_,
            "novelty_threshold": self.novelty_threshold_,
            "classes": None if self.classes_ is None else self.classes_.tolist(),
            "label_fractions": self.label_fractions_,
        }

    def _to_state(self) -> dict[str, Any]:
        state = super()._to_state()
        if isinstance(self.recipe, Recipe):
            state["params"]["recipe"] = self.recipe.to_dict()
        return state

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        if isinstance(self.recipe, dict):
            self.recipe = Recipe.from_dict(self.recipe)
        self.recipe_ = Recipe.from_dict(state["recipe"])
        self.n_views_ = validate_integer("n_views", state["n_views"])
        self.f5_, self.stsp_ = state["f5"], state["stsp"]
        view_axis = (self.n_views_,) if self.recipe_.scale_per_view else ()
        codebook_shape = len(self.f5_.weights_), len(self.stsp_.weights_)

        def read_array(key: str, *shape: int) -> FloatArray:
            return validate_finite_array(key, state[key], shape[-1]).reshape(shape)

        self._motor_range = read_array("motor_range", 2, self.f5_.n_features_in_)
        self._visual_range = read_array("visual_range", *view_axis, 2, self.stsp_.n_features_in_)
        self.sts_weights_ = read_array("sts_weights", *codebook_shape)
        self.sts_context_weights_ = read_array("sts_context_weights", *codebook_shape)
        self._set_version_1_defaults()
        if "link" not in state:
            return
        self.link_ = read_array("link", *codebook_shape[::-1])
        if state["frame_precision"] is not None:
            self._frame_precision = read_array("frame_precision", *[self.stsp_.n_features_in_] * 2)
        if (threshold := state["novelty_threshold"]) is not None:
            self.novelty_threshold_ = validate_number("novelty_threshold", threshold)
        if (classes := state["classes"]) is not None:
            self.classes_ = validate_actions("classes", classes, len(classes))
            self.label_fractions_ = read_array("label_fractions", codebook_shape[0], len(classes))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "f5_" in state and "link_" not in state:
            self._set_version_1_defaults()

    def _set_version_1_defaults(self) -> None:
        """Set the attributes that version 1 files and pickles lack."""
        self.link_ = estimate_link(self.sts_weights_)
        self._frame_precision = self.novelty_threshold_ = None
        self.classes_ = self.label_fractions_ = None


def _size_stsp(recipe: Recipe, sequences: list[FloatArray]) -> MapRecipe:
    """Shrink `recipe.stsp` until `sequences` has `recipe.steps_per_unit` steps per unit."""
    steps_per_unit = validate_number("steps_per_unit", recipe.steps_per_unit)
    if steps_per_unit > 0:
        return recipe.stsp.shrunk_to(sum(map(len, sequences)) / steps_per_unit)
    return recipe.stsp
