"""Serialization, and the upgrade of earlier format versions, shared by `SOM` and `MergeSOM`."""

import warnings
from typing import Any, ClassVar

from sensorimotor import _engine
from sensorimotor._engine import InputBatch
from sensorimotor._engine.backend import create_backend
from sensorimotor._utils.validation import (
    validate_endpoints,
    validate_finite_array,
    validate_float_array,
    validate_integer,
    validate_shape,
    validate_string,
)
from sensorimotor.maps._trainable import TrainableMap
from sensorimotor.maps._training.curve import CURVE_SHAPE


class BaseMap(TrainableMap):
    """The base class of `SOM` and `MergeSOM`."""

    _SAVED_PARAMS: ClassVar[tuple[str, ...]] = (
        "allow_missing",
        "device",
        "epochs",
        "feature_weights",
        "init",
        "learning_rate",
        "method",
        "metric",
        "n_jobs",
        "neighborhood",
        "periodic",
        "progress",
        "random_state",
        "schedule",
        "shape",
        "shuffle",
        "sigma",
        "topology",
        "total_steps",
    )

    def _to_state(self) -> dict[str, Any]:
        state = super()._to_state()
        state["params"]["feature_weights"] = self._resolve_feature_weights()
        if not isinstance(self.init, str):
            state["params"]["init"] = validate_float_array("init", self.init)
        return state

    def _dump_fitted_state(self) -> dict[str, Any]:
        state = {} if self._step_scales is None else {"step_scales": self._step_scales}
        return state | {
            "shape": self.shape_,
            "weights": validate_float_array("weights_", self.weights_),
            "sigma": self.sigma_,
            "n_steps": self.n_steps_,
            "total_steps": self.total_steps_,
            "curve": self._curve,
            "hits": self._hit_counts,
            "unobserved_features": self._unobserved_features,
            "transform_output": self._get_output_container(),
        }

    def _load_fitted_state(self, state: dict[str, Any]) -> None:
        self.shape_ = validate_shape(state["shape"])
        self.weights_ = validate_float_array("weights", state["weights"])
        self.n_features_in_ = self.weights_.shape[1]
        self.n_steps_ = validate_integer("n_steps", state["n_steps"], min_value=0)
        self.total_steps_ = validate_integer("total_steps", state["total_steps"])
        self._curve = validate_float_array("curve", state["curve"]).reshape(CURVE_SHAPE)
        if "sigma" in state:
            self.sigma_ = validate_endpoints("sigma", state["sigma"])
            self._load_statistics(state)
        else:
            self._upgrade_version_1()
        if (container := state.get("transform_output")) is not None:
            self.set_output(transform=validate_string("transform_output", container))
        self._select_available_device()
        # One BMU search makes the engine check the arrays against the lattice and the parameters.
        probe = InputBatch("weights", self.weights_[:1])
        _engine.run_inference("bmus", self._build_map(), probe, 1)

    def _load_statistics(self, state: dict[str, Any]) -> None:
        hits, is_unobserved = state["hits"], state["unobserved_features"]
        if hits is not None:
            hits = validate_finite_array("hits", hits, len(self.weights_)).reshape(
                len(self.weights_)
            )
        if is_unobserved is not None:
            is_unobserved = is_unobserved.astype(bool).reshape(self.n_features_in_)
        self._hit_counts, self._unobserved_features = hits, is_unobserved
        if "step_scales" in state:
            scales = validate_finite_array("step_scales", state["step_scales"], self.n_features_in_)
            self._step_scales = scales.reshape(self.n_features_in_)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of versions 1 and 2 lack these parameters.
        state = {"metric": "euclidean", "feature_weights": None} | state
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "device" not in state:
            self._upgrade_version_1()
        if "weights_" in state:
            self._select_available_device()

    def _upgrade_version_1(self) -> None:
        """Set the attributes that version 1 files and pickles lack. The map may be unfitted."""
        self.device = "cpu"
        if hasattr(self, "weights_"):
            self.sigma_ = self._resolve_sigma(self._compute_version_1_sigma())
            self._unobserved_features = self._hit_counts = None

    def _compute_version_1_sigma(self) -> tuple[float, float]:
        return self._compute_default_sigma()

    def _select_available_device(self) -> None:
        """Switch a loaded map to the CPU, with a warning, if this machine lacks its GPU."""
        try:
            create_backend(self.device, n_threads=1)
        except ImportError, RuntimeError:
            message = f"device={self.device!r} is unavailable, so the loaded map has device='cpu'"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            self.device = "cpu"
