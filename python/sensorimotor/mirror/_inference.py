"""The read-only methods of a fitted `MirrorSystem`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from sensorimotor import _engine, kernels
from sensorimotor._engine import InputBatch, Map
from sensorimotor._utils.validation import (
    FloatArray,
    validate_integer,
    validate_number,
)
from sensorimotor.maps import MergeSOM
from sensorimotor.maps._data import Dataset
from sensorimotor.maps._estimator import SaveableEstimator, read_snapshot
from sensorimotor.mirror._observation import (
    ActionReadout,
    F5Recurrence,
    FrameNormalizer,
)
from sensorimotor.mirror._observation.batches import (
    OutputKind,
    find_occluded,
    run_map,
    run_occluded_f5,
    slice_sequences,
    sum_evidence,
)
from sensorimotor.mirror._preprocessing import (
    FeatureScaler,
    validate_sequence_list,
    validate_sequences,
)
from sensorimotor.mirror.recipes import Recipe
from sensorimotor.mirror.stream import MirrorStream

type _Modality = Literal["motor", "visual"]


class FittedMirrorSystem(SaveableEstimator):
    """Execution, observation, recognition and imitation on fixed codebooks."""

    f5_: MergeSOM
    stsp_: MergeSOM
    sts_weights_: FloatArray
    sts_context_weights_: FloatArray
    link_: FloatArray
    novelty_threshold_: float | None
    classes_: NDArray[Any] | None
    label_fractions_: FloatArray | None
    _frame_precision: FloatArray | None
    recipe_: Recipe
    n_views_: int
    _motor_range: FloatArray
    _visual_range: FloatArray

    @read_snapshot
    def predict(self, sequences: Any, view: int | None = None) -> list[Any]:
        """Recognize the action in each visual sequence.

        Parameters
        ----------
        sequences : list of array-like of shape (n_steps, n_coordinates)
            Unscaled image coordinates, as in `observe`.
        view : int, optional
            As in `observe`.

        Returns
        -------
        actions : list
            One of `classes_` per sequence, or None if it is unlike the training data, is
            occluded throughout or supports several actions equally.
        """
        readout = self._require_readout()
        totals = self._sum_evidence(readout, sequences, view)
        return [readout.select_action(*total) for total in totals]

    @read_snapshot
    def predict_proba(self, sequences: Any, view: int | None = None) -> FloatArray:
        """Compute each action's probability. Parameters are those of `predict`.

        Returns
        -------
        probabilities : ndarray of shape (n_sequences, n_classes)
            Columns follow `classes_`. A row is uniform where `predict` gives None. The values rank
            the actions, and are not calibrated.
        """
        readout = self._require_readout()
        totals = self._sum_evidence(readout, sequences, view)
        return np.array([readout.compute_probabilities(*total) for total in totals])

    @read_snapshot
    def imitate(self, sequence: Any, view: int | None = None) -> Any:
        """Compute the joint values that reproduce an observed movement. It needs no labels.

        Parameters
        ----------
        sequence : array-like of shape (n_steps, n_coordinates), or a list of them
            Unscaled image coordinates, as in `observe`. F5 continues through occluded frames, so
            appending NaN frames completes a movement.
        view : int, optional
            As in `observe`.

        Returns
        -------
        joints : ndarray of shape (n_steps, n_joints), or one per sequence
            In the units of the training data, and within its range.
        """
        dataset, batch = self._prepare_input("visual", sequence, view, "sequence")
        postures = (self.link_ @ self.f5_.weights_)[self._run_stsp("bmus", batch)]
        if (is_occluded := find_occluded(batch)).any():
            f5_bmus = self._run_f5("bmus", "visual", batch)
            postures[is_occluded] = self.f5_.weights_[f5_bmus[is_occluded]]
        joints = FeatureScaler(self._motor_range).unscale(postures).clip(*self._motor_range)
        return dataset.restore_shape(joints)

    @read_snapshot
    def stream(self, view: int | None = None) -> MirrorStream:
        """Create a `MirrorStream`, which observes one frame at a time.

        Parameters
        ----------
        view : int, optional
            As in `observe`.
        """
        check_is_fitted(self)
        return MirrorStream(
            self.stsp_,
            self._build_normalizer(),
            FeatureScaler(self._get_feature_range("visual", view)),
            self._build_recurrence(),
            self._build_readout(),
        )

    @read_snapshot
    def execute(self, motor: Any) -> Any:
        """Compute F5's BMU at each step from motor input alone.

        Parameters
        ----------
        motor : array-like of shape (n_steps, n_joints), or a list of them
            Unscaled joint values.

        Returns
        -------
        bmus : ndarray of shape (n_steps,), or one per sequence
        """
        dataset, batch = self._prepare_input("motor", motor)
        return dataset.restore_shape(self._run_f5("bmus", "motor", batch))

    @read_snapshot
    def observe(self, visual: Any, view: int | None = None) -> Any:
        """Compute F5's BMU at each step from visual input alone.

        Parameters
        ----------
        visual : array-like of shape (n_steps, n_coordinates), or a list of them
            Unscaled image coordinates. NaN marks a lost keypoint. A frame of NaN is an occlusion,
            in which F5 continues the action from its motor context.
        view : int, optional
            Index of the training view whose scaling applies. Required if the recipe has
            `scale_per_view`, as "paper" does, and ignored otherwise.

        Returns
        -------
        bmus : ndarray of shape (n_steps,), or one per sequence
        """
        dataset, batch = self._prepare_input("visual", visual, view)
        return dataset.restore_shape(self._run_f5("bmus", "visual", batch))

    @read_snapshot
    def perceive(self, visual: Any, view: int | None = None) -> Any:
        """Compute STSp's BMU at each step. Parameters and shapes are those of `observe`."""
        dataset, batch = self._prepare_input("visual", visual, view)
        return dataset.restore_shape(self._run_stsp("bmus", batch))

    @read_snapshot
    def distances(self, *, motor: Any = None, visual: Any = None, view: int | None = None) -> Any:
        """Compute the distance to every F5 unit, from `motor` (Eq. 1) or `visual` (Eq. 5).

        Parameters
        ----------
        motor, visual : array-like of shape (n_steps, n_features), or a list of them
            Unscaled input. Pass exactly one.
        view : int, optional
            As in `observe`.

        Returns
        -------
        distances : ndarray of shape (n_steps, n_f5_units), or one per sequence
        """
        dataset, distances = self._compute_distances(motor, visual, view)
        return dataset.restore_shape(distances)

    @read_snapshot
    def activations(
        self, *, motor: Any = None, visual: Any = None, view: int | None = None, k: float = 10
    ) -> Any:
        """Compute the activation of every F5 unit, by applying Eq. 7 to `distances`.

        Parameters
        ----------
        motor, visual, view
            As in `distances`.
        k : float, default=10
            Slope of the sigmoid.

        Returns
        -------
        activations : ndarray of shape (n_steps, n_f5_units), or one per sequence
        """
        dataset, distances = self._compute_distances(motor, visual, view)
        return dataset.restore_shape(kernels.activation(distances, k))

    @read_snapshot
    def scale(self, *, motor: Any = None, visual: Any = None, view: int | None = None) -> Any:
        """Apply the fitted normalization and scaling, which gives input for `f5_` or `stsp_`.

        Parameters
        ----------
        motor, visual, view
            As in `distances`.

        Returns
        -------
        scaled : ndarray of shape (n_steps, n_features), or one per sequence
        """
        dataset, batch = self._prepare_input(*_select_modality(motor, visual), view)
        return dataset.restore_shape(batch.values)

    def _build_normalizer(self) -> FrameNormalizer | None:
        return None if self._frame_precision is None else FrameNormalizer(self._frame_precision)

    def _build_recurrence(self) -> F5Recurrence:
        if self.recipe_.graded:
            raise ValueError("streams and occluded frames need a recipe with graded=False")
        return F5Recurrence(self._build_visual_map(), self.f5_._build_map(), self.link_)

    def _build_readout(self) -> ActionReadout | None:
        if self.classes_ is None or self.label_fractions_ is None:
            return None
        threshold = self.novelty_threshold_
        return ActionReadout(self.link_, self.label_fractions_, self.classes_, threshold)

    def _require_readout(self) -> ActionReadout:
        check_is_fitted(self)
        if (readout := self._build_readout()) is None:
            raise NotFittedError("F5's units have no names; call label_units(motor, actions) first")
        return readout

    def _sum_evidence(
        self, readout: ActionReadout, sequences: Any, view: int | None
    ) -> list[tuple[FloatArray, int, int]]:
        """Return each sequence's total evidence, and its numbers of visible and novel frames."""
        if isinstance(sequences, list | tuple) and not sequences:
            return []
        sequences = validate_sequence_list("sequences", sequences, "movement")
        _, batch = self._prepare_input("visual", sequences, view, "sequences")
        return sum_evidence(self.stsp_._build_map(), readout, batch)

    def _build_visual_map(self) -> Map:
        """Combine F5's lattice with its visual codebook."""
        alpha = validate_number("alpha", self.recipe_.alpha)
        beta = validate_number("beta", self.recipe_.beta)
        return Map(
            self.f5_._build_lattice(), self.sts_weights_, self.sts_context_weights_, alpha, beta
        )

    def _compute_stsp_output(self, batch: InputBatch) -> NDArray[np.uintp] | InputBatch:
        """Return STSp's graded activations, or the BMU indices that encode its one-hot output."""
        if self.recipe_.graded:
            activations = np.exp(-self._run_stsp("distances", batch))
            return batch._replace(values=activations, allow_missing=False)
        return self._run_stsp("bmus", batch).astype(np.uintp)

    def _get_feature_range(self, modality: _Modality, view: int | None) -> FloatArray:
        """Return the training minimum and maximum, of shape `(2, n_features)`."""
        feature_range = self._motor_range if modality == "motor" else self._visual_range
        if feature_range.ndim == 2:
            return feature_range
        if view is None and self.n_views_ > 1:
            raise ValueError(
                f"view must be an index below n_views_ = {self.n_views_} when the recipe has "
                "scale_per_view=True, got None"
            )
        view = validate_integer("view", view or 0, min_value=0, max_value=self.n_views_ - 1)
        return np.asarray(feature_range[view])

    def _prepare_input(
        self, modality: _Modality, sequences: Any, view: int | None = None, name: str = ""
    ) -> tuple[Dataset, InputBatch]:
        """Return the validated `sequences`, and their scaled values as one batch."""
        check_is_fitted(self)
        feature_range = self._get_feature_range(modality, view)
        dataset = validate_sequences(name or modality, sequences, allow_missing=True)
        if dataset.n_features != feature_range.shape[-1]:
            raise ValueError(
                f"{dataset.name} has {dataset.n_features} features, but MirrorSystem was fitted "
                f"with {feature_range.shape[-1]}"
            )
        batch = dataset.load_all()
        values = batch.values
        if modality == "visual" and (normalizer := self._build_normalizer()):
            values = np.concatenate(
                [normalizer.normalize_sequence(values[steps]) for steps in slice_sequences(batch)]
            )
        values = FeatureScaler(feature_range).scale(values)
        return dataset, batch._replace(values=values, allow_missing=bool(np.isnan(values).any()))

    def _run_stsp(self, kind: OutputKind, batch: InputBatch) -> NDArray[Any]:
        return run_map(kind, self.stsp_._build_map(), batch)

    def _run_f5(self, kind: OutputKind, modality: _Modality, batch: InputBatch) -> NDArray[Any]:
        """Run F5 on a scaled `batch`. Visual input passes through STSp first."""
        if modality == "motor":
            return run_map(kind, self.f5_._build_map(), batch)
        if find_occluded(batch).any():
            return run_occluded_f5(kind, self.stsp_._build_map(), self._build_recurrence(), batch)
        stsp_output = self._compute_stsp_output(batch)
        if isinstance(stsp_output, InputBatch):
            return run_map(kind, self._build_visual_map(), stsp_output)
        assert batch.sequence_offsets is not None
        return _engine.run_mirror_inference(
            self._build_visual_map(), stsp_output, batch.sequence_offsets, kind == "distances"
        )

    def _compute_distances(
        self, motor: Any, visual: Any, view: int | None
    ) -> tuple[Dataset, FloatArray]:
        modality, sequences = _select_modality(motor, visual)
        dataset, batch = self._prepare_input(modality, sequences, view)
        return dataset, self._run_f5("distances", modality, batch)


def _select_modality(motor: Any, visual: Any) -> tuple[_Modality, Any]:
    """Return the name and value of the one argument that is not None."""
    if (motor is None) == (visual is None):
        actual = "neither" if motor is None else "both"
        raise ValueError(f"exactly one of motor and visual must be given, got {actual}")
    return ("motor", motor) if visual is None else ("visual", visual)
