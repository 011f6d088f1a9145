"""The `ImagerySystem` estimator: training, queries and serialization."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from sensorimotor._utils.validation import (
    RandomStateLike,
    create_rng,
    validate_choice,
    validate_number,
)
from sensorimotor.icub.robot import Robot
from sensorimotor.imagery._parallel import run_jobs
from sensorimotor.imagery._reasons import RecognitionError
from sensorimotor.imagery.corpus import Corpus
from sensorimotor.imagery.eye import Eye, get_single_outline
from sensorimotor.imagery.memory import Answer, MemoryModule, SceneAnswer
from sensorimotor.imagery.memory.contour_tasks import ContourTasks
from sensorimotor.imagery.memory.perception import (
    Observation,
    Source,
    observe_picture,
    observe_robot,
)
from sensorimotor.imagery.memory.replies import format_inconclusive_reply
from sensorimotor.imagery.memory.shape_memory import (
    MAX_TAUGHT_SHAPES,
    LearnedShape,
    validate_taught_name,
)
from sensorimotor.imagery.memory.teaching import learn_from_examples, list_examples
from sensorimotor.imagery.models import BaseNetwork, ElmanNetwork, InverseModel, StateNetwork
from sensorimotor.imagery.outline import Outline
from sensorimotor.imagery.recipes import PAPER, RECIPES, Recipe, resolve_recipe
from sensorimotor.imagery.shapes.worlds import MIN_SIZE, get_world
from sensorimotor.saving import Saveable

MIN_TRAINING_OBJECTS = 10
# By stored key, in descending order of training time so that the longest job starts first.
_NETWORK_CLASSES: dict[str, type[BaseNetwork]] = {
    "elman": ElmanNetwork,
    "inverse": InverseModel,
    "state": StateNetwork,
}


class ImagerySystem(Saveable):
    """Recognizes, verifies, imagines and learns shapes from the saccades round them.

    Parameters
    ----------
    recipe : {"default", "paper"} or Recipe, default="default"
        Hyperparameters of the networks.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the training. Each query has its own `random_state`.
    n_jobs : int, optional
        Number of processes that train the three networks. It does not affect the result.

    Attributes
    ----------
    recipe_ : Recipe
        The hyperparameters that `fit` used.
    memory_ : MemoryModule
        Holds the `world`, the trained `state`, `elman` and `inverse` networks, and the
        `taught` shapes.
    """

    recipe_: Recipe
    memory_: MemoryModule

    def __init__(
        self,
        recipe: str | Recipe = "default",
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        if not isinstance(recipe, Recipe):
            validate_choice("recipe", recipe, RECIPES)
        self.recipe = recipe
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, corpus: Corpus) -> Self:
        """Train the three networks. Shapes that were taught earlier are forgotten.

        Parameters
        ----------
        corpus : Corpus
            At least 10 traced objects, including every shape class of its world.

        Returns
        -------
        self : ImagerySystem
        """
        if not isinstance(corpus, Corpus):
            raise TypeError(f"corpus must be a Corpus, got {type(corpus).__name__}")
        corpus, world = corpus[corpus.traced], corpus.world
        n_classes = len(set(corpus.n_corners))
        if len(corpus) < MIN_TRAINING_OBJECTS or n_classes < len(world.shapes):
            raise ValueError(
                f"corpus must have at least {MIN_TRAINING_OBJECTS} traced objects and all "
                f"{len(world.shapes)} shape classes, got {len(corpus)} objects in {n_classes}"
            )
        recipe, rng = resolve_recipe(self.recipe, world), create_rng(self.random_state)
        jobs = [
            partial(network_class(world, recipe).fit, corpus, *rng.spawn(1))
            for network_class in _NETWORK_CLASSES.values()
        ]
        self._set_fitted_state(recipe, run_jobs("Training networks", jobs, self.n_jobs))
        return self

    @property
    def shape_names(self) -> tuple[str, ...]:
        """The shape classes of the training world, followed by the taught shapes."""
        memory = self._get_memory()
        return tuple(dict.fromkeys([*memory.world.shapes, *(s.name for s in memory.taught)]))

    def learn_shape(self, name: str, examples: Source | Iterable[Source]) -> Self:
        """Teach a shape from a few examples. The networks and the other shapes do not change.

        Parameters
        ----------
        name : str
            Up to 60 characters. Queries ignore its case. A known name gains the examples.
        examples : source or iterable of sources
            Each is a `source` of `identify` that shows the shape alone, at any rotation and size.
            One to three suffice, and a shape keeps at most 20.

        Returns
        -------
        self : ImagerySystem

        Raises
        ------
        ValueError
            If an example does not show one clear shape, or if all show another known shape.
        """
        memory, name = self._get_memory(), validate_taught_name(name)
        name = self._find_shape_name(name) or name
        taught = {shape.name: shape for shape in memory.taught}
        if name not in taught and len(taught) >= MAX_TAUGHT_SHAPES:
            raise ValueError(f"cannot learn {name!r}: the limit is {MAX_TAUGHT_SHAPES} shapes")
        others = [shape for shape in memory.learned_shapes if shape.name != name]
        taught[name] = learn_from_examples(name, list_examples(examples), taught.get(name), others)
        self.memory_ = replace(memory, taught=tuple(taught.values()))
        return self

    def identify(self, source: Source, *, random_state: RandomStateLike = 0) -> Answer:
        """Classify the shape and size of one object (task 1, "What is this?").

        Parameters
        ----------
        source : Robot, View, path-like, PIL.Image.Image or ndarray
            A robot that faces the object, one of its frames, or a picture.
        random_state : int, Generator, RandomState or None, default=0
            Seeds the first corner and the direction of the scan path.

        Returns
        -------
        Answer
        """
        memory, rng = self._get_memory(), create_rng(random_state)
        return self._run_query(
            source,
            Answer,
            lambda eye, outlines: memory.identify_shape(eye, get_single_outline(outlines), rng),
            lambda tasks, observation: tasks.identify_shape(observation, rng),
        )

    def verify(
        self,
        shape: str,
        source: Source,
        *,
        focus_px: float | None = None,
        random_state: RandomStateLike = 0,
    ) -> Answer:
        """Test whether one object has a given shape (task 2, "Is this a square?").

        Parameters
        ----------
        shape : str
            One of `shape_names`.
        source : Robot, View, path-like, PIL.Image.Image or ndarray
            A robot that faces the object, one of its frames, or a picture.
        focus_px : float, optional
            Maximum distance between a predicted and a detected corner or contour. The default is
            `recipe_.focus_px` for an object like those of the corpus, and otherwise the paper's
            30, because drawings are less precise.
        random_state : int, Generator, RandomState or None, default=0
            Seeds the first corner and the direction of the scan path.

        Returns
        -------
        Answer
            Its `verdict` is True, False, or None if the test is inconclusive.
        """
        memory, rng = self._get_memory(), create_rng(random_state)
        shape = self._validate_shape_name(shape)
        if focus_px is not None and not validate_number("focus_px", focus_px) > 0:
            raise ValueError(f"focus_px must be above 0, got {focus_px}")

        def verify_corners(eye: Eye, outlines: list[Outline]) -> Answer:
            corner_focus_px = focus_px or self.recipe_.focus_px
            return memory.verify_shape(
                eye, get_single_outline(outlines), shape, corner_focus_px, rng
            )

        return self._run_query(
            source,
            Answer,
            verify_corners if shape in memory.world.shapes else None,
            lambda tasks, seen: tasks.verify_shape(seen, shape, focus_px or PAPER.focus_px, rng),
        )

    def imagine(
        self,
        shape: str,
        robot: Robot | None = None,
        *,
        size: float | None = None,
        rotation_deg: float | None = None,
        random_state: RandomStateLike = None,
    ) -> Answer:
        """Generate the scan path of a shape without vision (task 3, "Imagine a triangle").

        Parameters
        ----------
        shape : str
            One of `shape_names`.
        robot : Robot, optional
            If given, its eye executes the saccades. Its camera is not read.
        size : float, optional
            From 0.07 to 1. Random by default.
        rotation_deg : float, optional
            Counterclockwise rotation from upright, or from the first example of a taught shape.
            If given, the path follows the contour, as that of a taught shape always does.
        random_state : int, Generator, RandomState or None, default=None
            Seeds the position, the direction and the default size.

        Returns
        -------
        Answer
            The path is in `scan_path_deg`. `sure` is False if it does not trace the shape.
        """
        memory, rng = self._get_memory(), create_rng(random_state)
        shape = self._validate_shape_name(shape)
        size = rng.uniform(MIN_SIZE, 1) if size is None else validate_number("size", size)
        if not MIN_SIZE <= size <= 1:
            raise ValueError(f"size must be within {MIN_SIZE:.2f} to 1, got {size:g}")
        gaze = None if robot is None else robot.gaze
        if rotation_deg is None and shape in memory.world.shapes:
            return memory.imagine_shape(shape, size, gaze, rng)
        rotation_deg = validate_number("rotation_deg", 0 if rotation_deg is None else rotation_deg)
        if not np.isfinite(rotation_deg):
            raise ValueError(f"rotation_deg must be finite, got {rotation_deg}")
        tasks = ContourTasks(memory.world, memory.learned_shapes)
        return tasks.imagine_shape(shape, size, rotation_deg, gaze, rng)

    def describe(self, source: Source, *, random_state: RandomStateLike = 0) -> SceneAnswer:
        """Count and identify the objects of a scene, and compare their sizes and positions.

        Parameters
        ----------
        source : Robot, View, path-like, PIL.Image.Image or ndarray
            A robot that faces up to 12 objects, one of its frames, or a picture.
        random_state : int, Generator, RandomState or None, default=0
            Seeds the first corner and the direction of each scan path.

        Returns
        -------
        SceneAnswer
        """
        memory, rng = self._get_memory(), create_rng(random_state)
        return self._run_query(
            source,
            SceneAnswer,
            lambda eye, outlines: memory.describe_scene(eye, outlines, rng),
            lambda tasks, observation: tasks.describe_scene(observation, rng),
        )

    def _run_query[T: (Answer, SceneAnswer)](
        self,
        source: Source,
        answer_class: type[T],
        corner_task: Callable[[Eye, list[Outline]], T] | None,
        contour_task: Callable[[ContourTasks, Observation], T],
    ) -> T:
        """Run `corner_task` if a robot sees only objects like the corpus, else `contour_task`."""
        memory, views = self._get_memory(), []
        try:
            if isinstance(source, Robot):
                eye = Eye(source)
                views, outlines = eye.views, eye.detect_plain_polygons()
                focal_px = views[0].intrinsics.focal_px[0]
                if (
                    corner_task is not None
                    and outlines is not None
                    and all(memory.is_like_corpus(outline, focal_px) for outline in outlines)
                ):
                    answer = corner_task(eye, outlines)
                    return replace(answer, views=tuple(views))
                observation = observe_robot(eye, outlines, memory.learned_shapes)
            else:
                observation = observe_picture(source, memory.learned_shapes)
                views = [observation.view]
            answer = contour_task(ContourTasks(memory.world, memory.learned_shapes), observation)
        except RecognitionError as error:
            answer = answer_class(format_inconclusive_reply(str(error)), sure=False)
        return replace(answer, views=tuple(views))

    def _find_shape_name(self, name: str) -> str | None:
        names = {known.casefold(): known for known in self.shape_names}
        return names.get(name.strip().casefold())

    def _validate_shape_name(self, name: str) -> str:
        """Return the element of `shape_names` that equals `name` apart from case and spaces."""
        known = self._find_shape_name(name) if isinstance(name, str) else None
        return validate_choice("shape", known or name, self.shape_names)

    def _get_memory(self) -> MemoryModule:
        if not hasattr(self, "memory_"):
            raise ValueError("this ImagerySystem is not trained yet; call fit(corpus) first")
        return self.memory_

    def _set_fitted_state(self, recipe: Recipe, networks: list[Any]) -> None:
        """Set the fitted attributes. `networks` is in the order of `_NETWORK_CLASSES`."""
        elman, inverse, state = networks
        self.recipe_ = recipe
        self.memory_ = MemoryModule(elman.world, state, elman, inverse)

    def _to_state(self) -> dict[str, Any]:
        memory = self._get_memory()
        state: dict[str, Any] = {
            "world": memory.world.name,
            "recipe": self.recipe_.to_state(),
            "elman": memory.elman.to_state(),
            "inverse": memory.inverse.to_state(),
            "state": memory.state.to_state(),
        }
        if memory.taught:
            state["shapes"] = [shape.to_state() for shape in memory.taught]
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        world, recipe = get_world(state["world"]), Recipe.from_state(state["recipe"])
        networks = [
            network_class(world, recipe).load_state(state[key], key)
            for key, network_class in _NETWORK_CLASSES.items()
        ]
        system = cls(recipe)
        system._set_fitted_state(recipe, networks)
        taught = tuple(map(LearnedShape.from_state, state.get("shapes", ())))
        if not len({shape.name.casefold() for shape in taught}) == len(taught) <= MAX_TAUGHT_SHAPES:
            raise ValueError(f"shapes must have at most {MAX_TAUGHT_SHAPES} distinct names")
        system.memory_ = replace(system.memory_, taught=taught)
        return system
