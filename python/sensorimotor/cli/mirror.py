"""The `sensorimotor mirror` command."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from sensorimotor.cli._directory import OutputDirectory
from sensorimotor.cli._output import print_table, print_text, serialize_json
from sensorimotor.cli._recordings import RecordingOptions
from sensorimotor.cli._robot import RobotOptions

if TYPE_CHECKING:
    from sensorimotor.mirror import GraspData


def command(
    *,
    output_directory: Annotated[Path, Parameter(name="--out")] = Path("out/mirror"),
    seed: Annotated[int, Parameter(name="--seed")] = 0,
    recipe: Annotated[Literal["default", "paper"], Parameter(name="--recipe")] = "default",
    n_instances: Annotated[int, Parameter(name="--instances")] = 10,
    recordings: RecordingOptions | None = None,
    robot: RobotOptions | None = None,
) -> None:
    """Train and evaluate the mirror-neuron model on iCub grasps or on your own recordings.

    Parameters
    ----------
    output_directory
        Directory for results.json, model.npz and report.html.
    seed
        Seed of the movements, the split and the training.
    recipe
        Hyperparameters: the tuned defaults or the paper's.
    n_instances
        Movements per grasp that the robot records for training, and again for testing.
    """
    from sensorimotor._utils.validation import validate_integer
    from sensorimotor.mirror._experiment import (
        build_accuracy_table,
        build_summary_table,
        render_report,
        run_experiment,
    )

    validate_integer("--seed", seed, min_value=0)
    validate_integer("--instances", n_instances)
    recordings, robot = recordings or RecordingOptions(), robot or RobotOptions()
    data = recordings.load_data()
    if data is not None and not robot.is_simulated:
        raise ValueError(f"--robot {robot.robot} cannot be combined with --motor and --visual")
    split = None if data is None else data.split(recordings.test_fraction, seed)
    options = {
        "--seed": seed,
        "--recipe": recipe,
        "--instances": n_instances,
        "--robot": robot.robot,
        "--port": robot.port,
        "--intrinsics": robot.intrinsics,
        **recordings.get_flags(),
    }
    file_names = ("results.json", "model.npz", "report.html")
    output = OutputDirectory(output_directory, "mirror", file_names, options)
    if split is None:
        train, test = _record_movements(robot, 2 * n_instances, seed, output_directory).halves()
        source = f"the iCub ({robot.robot})"
    else:
        train, test = split
        source = recordings.format_filenames()

    experiment = run_experiment(train, test, recipe, seed)
    is_icub = data is None
    report = render_report(
        experiment, source, is_icub=is_icub, is_simulated=is_icub and robot.is_simulated
    )
    output.write_files(
        {
            "results.json": serialize_json({"data": source, **experiment.results}),
            "model.npz": experiment.system,
            "report.html": report,
        }
    )
    print_table(build_summary_table(experiment.results))
    print_table(build_accuracy_table(experiment.results))


def _record_movements(
    options: RobotOptions, n_instances: int, seed: int, output_directory: Path
) -> GraspData:
    """Record grasps. Those of an external robot are also saved under `output_directory`."""
    from sensorimotor.mirror import record_grasps

    # Robot time is expensive, so a timestamp keeps earlier recordings from being overwritten.
    subdirectory = time.strftime("recordings-%Y%m%d-%H%M%S")
    save_to = None if options.is_simulated else output_directory / subdirectory
    with options.open_robot() as robot:
        if save_to is not None:
            print_text(f"Recording to {save_to}")
        return record_grasps(n_instances, random_state=seed, robot=robot, save_to=save_to)
