"""The `Corpus` container: indexing, augmentation and serialization."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray, IndexArray
from sensorimotor.imagery.corpus.attributes import ShapeAttributes
from sensorimotor.imagery.shapes.geometry import advance_corner
from sensorimotor.imagery.shapes.worlds import CORNER_COUNTS, World, get_world
from sensorimotor.imagery.staging import SceneObject
from sensorimotor.saving import Saveable

# The array attributes, which are also the keys of a saved file.
_ARRAY_KEYS = (
    "n_corners",
    "traced",
    "sizes",
    "clockwise",
    "start_corners",
    "bearings_deg",
    "fixations_deg",
    "true_corners_m",
)


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Saveable):
    """Scan paths and their labels, one row per object.

    Rows are zero-padded to `max_corners`, the largest corner count in the world. Index a corpus
    with a slice, a boolean mask or an array of row indices.

    Attributes
    ----------
    world : World
        The distribution that the objects were sampled from.
    n_corners : ndarray of shape (n_objects,)
        Ground-truth corner count, which determines the shape class.
    traced : ndarray of shape (n_objects,)
        False where vision failed. Such objects are used for testing but not for training.
    sizes : ndarray of shape (n_objects,)
        Measured image area, relative to the same shape at 0.65 m.
    clockwise : ndarray of shape (n_objects,)
        Direction of the scan path.
    start_corners : ndarray of shape (n_objects,)
        Index of the first fixated corner. Corner A is 0.
    bearings_deg : ndarray of shape (n_objects,)
        Direction from the object's center to the first fixated corner.
    fixations_deg : ndarray of shape (n_objects, max_corners + 1, 2)
        Azimuth and elevation of each fixation.
    true_corners_m : ndarray of shape (n_objects, max_corners, 3)
        Ground-truth corners, used only to render the object again. No network reads them.
    """

    world: World
    n_corners: IndexArray
    traced: NDArray[np.bool_]
    sizes: FloatArray
    clockwise: NDArray[np.bool_]
    start_corners: IndexArray
    bearings_deg: FloatArray
    fixations_deg: FloatArray
    true_corners_m: FloatArray

    def __len__(self) -> int:
        return len(self.n_corners)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self)} objects in the {self.world.name} world>"

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        if np.isscalar(rows):
            raise TypeError(f"rows must be a slice, a mask or an array of indices, got {rows!r}")
        return replace(self, **{key: array[rows] for key, array in self._get_arrays().items()})

    def split(self, training_share: float = 0.7) -> tuple[Self, Self]:
        """Split into training and held-out objects, without shuffling: the order is random.

        Parameters
        ----------
        training_share : float, default=0.7
            Fraction of the objects to train on, strictly between 0 and 1.

        Returns
        -------
        training, held_out : Corpus
        """
        if not 0 < training_share < 1:
            raise ValueError(f"training_share must be between 0 and 1, got {training_share}")
        n_training = round(training_share * len(self))
        return self[:n_training], self[n_training:]

    def replayed(self) -> Self:
        """Augment the corpus with each scan path from every corner, in both directions.

        Returns
        -------
        Corpus
            `2 * n_corners` rows for each object.
        """
        rows, start_steps = (np.repeat(indices, 2) for indices in np.nonzero(self.made))
        copies = self[rows]
        is_reversed = np.arange(len(rows)) % 2 == 1
        n_corners, steps = copies.n_corners[:, None], np.arange(self.world.max_corners + 1)
        order = advance_corner(start_steps[:, None], steps, is_reversed[:, None], n_corners)
        fixations_deg = np.take_along_axis(copies.fixations_deg, order[..., None], axis=1)
        start = get_start_attributes(copies).advance_fixation(start_steps)
        return replace(
            copies,
            clockwise=copies.clockwise ^ is_reversed,
            start_corners=start.corners,
            bearings_deg=start.bearings_deg % 360,
            fixations_deg=fixations_deg * (steps <= n_corners)[..., None],
        )

    def scene_object(self, row: int) -> SceneObject:
        """Return the ground-truth object at index `row`."""
        shape = self.world.shapes[self.shape_indices[row]]
        return SceneObject(shape, self.true_corners_m[row, : self.n_corners[row]])

    @property
    def shape_indices(self) -> IndexArray:
        """Index of each object's class in `world.shapes`, of shape (n_objects,)."""
        return self.world.get_shape_indices(self.n_corners)

    @property
    def saccades_deg(self) -> FloatArray:
        """Differences of consecutive fixations, of shape (n_objects, max_corners, 2)."""
        return np.diff(self.fixations_deg, axis=1) * self.made[..., None]

    @property
    def made(self) -> NDArray[np.bool_]:
        """Mask of the saccades that are not padding, of shape (n_objects, max_corners)."""
        return np.arange(self.world.max_corners) < self.n_corners[:, None]

    def _get_arrays(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _ARRAY_KEYS}

    def _to_state(self) -> dict[str, Any]:
        return {"world": self.world.name, **self._get_arrays()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        world = get_world(state["world"])
        for key, template in allocate_corpus(world, 0)._get_arrays().items():
            array = state[key]
            expected_shape = (len(state["n_corners"]), *template.shape[1:])
            if (array.shape, array.dtype) != (expected_shape, template.dtype):
                raise ValueError(
                    f"{key} must be {template.dtype} of shape {expected_shape}, "
                    f"got {array.dtype} of shape {array.shape}"
                )
            if not np.isfinite(array).all():
                raise ValueError(f"{key} contains NaN or infinity")
        valid_counts = [CORNER_COUNTS[shape] for shape in world.shapes]
        if len(invalid_counts := np.setdiff1d(state["n_corners"], valid_counts)):
            raise ValueError(
                f"n_corners must be in {valid_counts} for world={world.name!r}, "
                f"got {invalid_counts[0]}"
            )
        return cls(world, **{key: state[key] for key in _ARRAY_KEYS})


def allocate_corpus(world: World, n_objects: int) -> Corpus:
    """Return a corpus of `n_objects` zero-filled rows."""
    return Corpus(
        world,
        n_corners=np.zeros(n_objects, np.int64),
        traced=np.zeros(n_objects, bool),
        sizes=np.zeros(n_objects),
        clockwise=np.zeros(n_objects, bool),
        start_corners=np.zeros(n_objects, np.int64),
        bearings_deg=np.zeros(n_objects),
        fixations_deg=np.zeros((n_objects, world.max_corners + 1, 2)),
        true_corners_m=np.zeros((n_objects, world.max_corners, 3)),
    )


def concatenate_corpora(corpora: list[Corpus]) -> Corpus:
    """Concatenate the rows of one or more corpora of the same world."""
    arrays = {
        key: np.concatenate([getattr(corpus, key) for corpus in corpora]) for key in _ARRAY_KEYS
    }
    return Corpus(corpora[0].world, **arrays)


def get_start_attributes(corpus: Corpus) -> ShapeAttributes:
    """Return the attributes of each object at its first fixation."""
    return ShapeAttributes(
        corpus.n_corners, corpus.sizes, corpus.clockwise, corpus.start_corners, corpus.bearings_deg
    )
