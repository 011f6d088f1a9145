"""`sensorimotor imagery`: run the experiment, or query a saved model.

Command and flag names are explicit, so that renaming a Python identifier cannot change them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from sensorimotor.cli._directory import OutputDirectory
from sensorimotor.cli._output import print_table, print_text, raise_on_failures, serialize_json
from sensorimotor.cli._robot import RobotOptions
from sensorimotor.reports import build_failure_table

if TYPE_CHECKING:
    from sensorimotor.icub import Robot
    from sensorimotor.imagery import Answer, ImagerySystem, SceneAnswer

command = App(help="Teach the iCub shapes by its eye movements, then ask it about them.")

_MIN_OBJECTS = 100
_DEFAULT_OBJECTS = 2500
_DEFAULT_POLYGON_SCENES = 500


@command.default
def train_and_evaluate(
    *,
    output_directory: Annotated[Path, Parameter(name="--out")] = Path("out/imagery"),
    seed: Annotated[int, Parameter(name="--seed")] = 0,
    recipe: Annotated[Literal["default", "paper"], Parameter(name="--recipe")] = "default",
    world: Annotated[Literal["upright", "polygons"] | None, Parameter(name="--world")] = None,
    n_objects: Annotated[int | None, Parameter(name="--objects")] = None,
    corpus_path: Annotated[Path | None, Parameter(name="--corpus")] = None,
    n_scenes: Annotated[int | None, Parameter(name="--scenes")] = None,
    with_learning_curve: Annotated[bool, Parameter(name="--learning-curve", negative=())] = False,
    n_runs: Annotated[int, Parameter(name="--runs")] = 3,
    n_jobs: Annotated[int, Parameter(name="--jobs")] = -1,
    scheduler: Annotated[str | None, Parameter(name="--scheduler")] = None,
) -> None:
    """Collect a corpus, train, and evaluate the three tasks on held-out objects.

    Parameters
    ----------
    output_directory
        Directory for results.json, model.npz, corpus.npz and report.html.
    seed
        Seeds the objects, the training and the queries.
    recipe
        The tuned hyperparameters, or the paper's.
    world
        The paper's upright triangles and squares (the default), or rotated polygons of 3 to 6
        corners with pixel noise.
    n_objects
        Number of objects to trace, 2500 by default. 30% are held out.
    corpus_path
        The corpus.npz of an earlier run, to use instead of collecting a corpus.
    n_scenes
        Number of scenes of two or three objects to score: 500 with polygons, otherwise 0.
    with_learning_curve
        Also train on 15% to 70% of the objects, as in the paper's Fig. 10. Finished runs are
        cached in --out, so the same command resumes.
    n_runs
        Number of runs for each point of the learning curve.
    n_jobs
        Number of processes. -1 is one per core, up to 4.
    scheduler
        Address of a Dask scheduler for the runs of the learning curve.
    """
    from sensorimotor._utils.validation import validate_integer
    from sensorimotor.imagery import Corpus, collect_corpus
    from sensorimotor.imagery._experiment.run import run_experiment
    from sensorimotor.imagery._experiment.tables import build_summary_table
    from sensorimotor.imagery._parallel import resolve_worker_count
    from sensorimotor.imagery.corpus.collection import MAX_CORPUS_OBJECTS
    from sensorimotor.imagery.learning_curve import learning_curve, serialize_failure

    validate_integer("--seed", seed, min_value=0)
    validate_integer("--runs", n_runs)
    validate_integer("--scenes", n_scenes or 0, min_value=0)
    if n_jobs != -1:
        validate_integer("--jobs", n_jobs)
    corpus_size = _DEFAULT_OBJECTS if n_objects is None else n_objects
    validate_integer("--objects", corpus_size, _MIN_OBJECTS, MAX_CORPUS_OBJECTS)
    if corpus_path is not None and (world or n_objects or with_learning_curve):
        raise ValueError("--corpus cannot be combined with --world, --objects or --learning-curve")
    if scheduler and not with_learning_curve:
        raise ValueError(f"--scheduler {scheduler} requires --learning-curve")
    corpus = None if corpus_path is None else _load_instance(corpus_path, Corpus)
    options = {
        "--seed": seed,
        "--recipe": recipe,
        "--world": world,
        "--objects": n_objects,
        "--corpus": corpus_path and corpus_path.resolve(),
        "--scenes": n_scenes,
        "--runs": n_runs if with_learning_curve else None,
    }
    file_names = ("results.json", "model.npz", "corpus.npz", "report.html")
    output = OutputDirectory(output_directory, "imagery", file_names, options)

    curve_runs = []
    if with_learning_curve:  # Run first, to fail early if the scheduler is unreachable.
        curve_runs = learning_curve(
            world=world or "upright",
            recipe=recipe,
            n_objects=corpus_size,
            seed=seed,
            n_runs=n_runs,
            keep_in=output_directory / "runs",
            n_jobs=resolve_worker_count(n_jobs),
            scheduler=scheduler,
        )
    if corpus is None:
        corpus = collect_corpus(corpus_size, world or "upright", seed, n_jobs)
    if n_scenes is None:
        n_scenes = _DEFAULT_POLYGON_SCENES if corpus.world.rotated else 0
    experiment = run_experiment(corpus, recipe, seed, n_scenes, n_jobs)

    results = experiment.evaluation.results
    if points := [run.result for run in curve_runs if run.error is None]:
        results["learning_curve"] = points
    if failures := [serialize_failure(run) for run in curve_runs if run.error]:
        results["failures"] = failures

    from sensorimotor.imagery._experiment.report import render_report  # Loads Matplotlib.

    output.write_files(
        {
            "results.json": serialize_json(results),
            "model.npz": experiment.system,
            "corpus.npz": corpus,
            "report.html": render_report(experiment),
        },
    )
    print_table(build_summary_table(results))
    if failures:
        print_table(build_failure_table(failures))
    raise_on_failures(failures)


@Parameter(name="*", negative=())
@dataclass(frozen=True, kw_only=True)
class QueryOptions:
    """Options common to all queries.

    Parameters
    ----------
    seed
        Seeds the first corner, the scan direction, and the objects of --show.
    trace
        Also print each fixation and its belief.
    """

    seed: Annotated[int, Parameter(name="--seed")] = 0
    trace: Annotated[bool, Parameter(name="--trace")] = False
    robot: RobotOptions = field(default_factory=RobotOptions)

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise ValueError(f"--seed must be at least 0, got {self.seed}")


ModelPath = Annotated[
    Path, Parameter(name="--model", help="The model.npz that `sensorimotor imagery` wrote.")
]
ShapeName = Annotated[
    str,
    Parameter(
        name="--shape",
        help="triangle, square or a taught shape; in the polygons world, also pentagon or hexagon.",
    ),
]
PicturePath = Annotated[
    Path | None, Parameter(name="--picture", help="A picture file, such as a PNG or JPEG.")
]
SceneShapes = Annotated[
    list[str] | None,
    Parameter(
        name="--show",
        negative=(),
        help="A shape to put in the simulator. May be given up to three times.",
    ),
]


@command.command(name="learn")
def learn_shape(
    model_path: ModelPath,
    name: Annotated[str, Parameter(name="--name")],
    /,
    *picture_paths: Annotated[Path, Parameter(name="PICTURE")],
    output_path: Annotated[Path | None, Parameter(name="--out")] = None,
    robot_options: Annotated[RobotOptions | None, Parameter(name="*")] = None,
) -> None:
    """Teach a shape from one to three pictures, or from a robot's view, and save the model.

    Parameters
    ----------
    name
        The name of the shape. A known name gains the examples.
    picture_paths
        Pictures that each show the shape alone.
    output_path
        The model file to write. By default MODEL is updated.
    """
    robot_options = robot_options or RobotOptions()
    if bool(picture_paths) != robot_options.is_simulated:
        raise ValueError("expected either one or more PICTURE arguments or --robot")
    system, output_path = _load_system(model_path), _get_model_file(output_path or model_path)
    if output_path.exists():
        _load_system(output_path)  # Raise rather than replace a file that is not a model.
    if picture_paths:
        system.learn_shape(name, picture_paths)
    else:
        with robot_options.open_robot() as robot:
            system.learn_shape(name, robot)
    system.save(output_path)
    print_text(f"Saved {output_path}, which knows: {', '.join(system.shape_names)}.")


@command.command(name="identify")
def identify_shape(
    model_path: ModelPath,
    picture_path: PicturePath = None,
    *,
    scene_shapes: SceneShapes = None,
    options: QueryOptions | None = None,
) -> None:
    """Ask "What is this?"."""
    system, options = _load_system(model_path), options or QueryOptions()
    with _open_source(system, picture_path, scene_shapes, options) as source:
        _print_answer(system.identify(source, random_state=options.seed), options.trace)


@command.command(name="verify")
def verify_shape(
    model_path: ModelPath,
    shape: ShapeName,
    picture_path: PicturePath = None,
    *,
    scene_shapes: SceneShapes = None,
    focus_px: Annotated[float | None, Parameter(name="--focus-px")] = None,
    options: QueryOptions | None = None,
) -> None:
    """Ask "Is this a square?".

    Parameters
    ----------
    focus_px
        Maximum distance from a predicted to a detected corner or contour: the recipe's, or 30
        for a picture or a taught shape.
    """
    system, options = _load_system(model_path), options or QueryOptions()
    system._validate_shape_name(shape)  # Fail before connecting to a robot.
    with _open_source(system, picture_path, scene_shapes, options) as source:
        answer = system.verify(shape, source, focus_px=focus_px, random_state=options.seed)
        _print_answer(answer, options.trace)


@command.command(name="imagine")
def imagine_shape(
    model_path: ModelPath,
    shape: ShapeName,
    *,
    size: Annotated[float | None, Parameter(name="--size")] = None,
    rotation_deg: Annotated[float | None, Parameter(name="--rotation-deg")] = None,
    options: QueryOptions | None = None,
) -> None:
    """Ask "Imagine a triangle". The eye moves, and the camera is never read.

    Parameters
    ----------
    size
        From 0.07 to 1, where above 0.5 is large. It is random by default.
    rotation_deg
        Counterclockwise rotation from upright, or from the first example of a taught shape.
    """
    system, options = _load_system(model_path), options or QueryOptions()
    system._validate_shape_name(shape)  # Fail before connecting to a robot.
    with options.robot.open_robot() as robot:
        answer = system.imagine(
            shape, robot, size=size, rotation_deg=rotation_deg, random_state=options.seed
        )
    _print_answer(answer, trace=True)  # The scan path is the result of this task.


@command.command(name="describe")
def describe_scene(
    model_path: ModelPath,
    picture_path: PicturePath = None,
    *,
    scene_shapes: SceneShapes = None,
    options: QueryOptions | None = None,
) -> None:
    """Ask how many objects there are, what each is, and which is larger and to the left."""
    system, options = _load_system(model_path), options or QueryOptions()
    with _open_source(system, picture_path, scene_shapes, options) as source:
        _print_answer(system.describe(source, random_state=options.seed), options.trace)


def _print_answer(answer: Answer | SceneAnswer, trace: bool) -> None:
    """Print the reply and, if `trace` is set, the scan path of each object."""
    from sensorimotor.imagery import SceneAnswer
    from sensorimotor.imagery._experiment.tables import build_answer_table

    print_text(answer)
    for object_answer in answer.objects if isinstance(answer, SceneAnswer) else [answer]:
        if trace and len(object_answer.scan_path_deg):
            print_table(build_answer_table(object_answer))


def _load_instance[T](path: Path, expected_class: type[T]) -> T:
    from sensorimotor.saving import load

    instance = load(path)
    if not isinstance(instance, expected_class):
        raise ValueError(
            f"{path} holds a saved {type(instance).__name__}, expected {expected_class.__name__}"
        )
    return instance


def _get_model_file(path: Path) -> Path:
    """Return `path`, or its model.npz if it is an output directory."""
    return path / "model.npz" if path.is_dir() else path


def _load_system(path: Path) -> ImagerySystem:
    from sensorimotor.imagery import ImagerySystem

    return _load_instance(_get_model_file(path), ImagerySystem)


@contextmanager
def _open_source(
    system: ImagerySystem,
    picture_path: Path | None,
    scene_shapes: list[str] | None,
    options: QueryOptions,
) -> Iterator[Robot | Path]:
    """Yield the input of a query: a picture, a simulator with `scene_shapes`, or a YARP robot."""
    from sensorimotor.icub import Simulator
    from sensorimotor.imagery import random_scene

    source_count = sum(
        [picture_path is not None, bool(scene_shapes), not options.robot.is_simulated]
    )
    if source_count != 1:
        raise ValueError(
            f"expected exactly one of PICTURE, --show SHAPE and --robot, got {source_count}"
        )
    if picture_path is not None:
        yield picture_path
        return
    world = system.memory_.world.name
    scene = random_scene(scene_shapes, world, options.seed) if scene_shapes else []
    with options.robot.open_robot() as robot:
        if isinstance(robot, Simulator):
            robot.scene = [scene_object.flat_shape() for scene_object in scene]
        yield robot
