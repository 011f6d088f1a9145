"""The HTML report of an experiment."""

import numpy as np

from sensorimotor.imagery import figures
from sensorimotor.imagery._experiment import tables
from sensorimotor.imagery._experiment.run import Experiment
from sensorimotor.imagery.memory import Answer
from sensorimotor.imagery.staging import SceneSimulator, random_scene
from sensorimotor.reports import Picture, Table, build_failure_table, render_page

# Azimuth, elevation and their mean (Fig. 17).
_PAPER_CLOSURE = {"triangle": (0.96, 0.88, 0.92), "square": (0.96, 0.87, 0.91)}


def render_report(experiment: Experiment) -> str:
    """Return a self-contained HTML page that compares `experiment` with the paper."""
    evaluation, results = experiment.evaluation, experiment.evaluation.results
    sections: list[Table | Picture] = [
        tables.build_summary_table(results),
        tables.build_control_table(results),
        tables.build_error_table(evaluation.trials),
    ]
    if answers := _identify_first_of_each_class(experiment):
        caption = "The first held-out object of each shape. The cross is the centre of the eye."
        sections.append(
            Picture.from_figure("What the eye saw (Fig. 7)", figures.scan_paths(answers), caption)
        )
    sections += [
        Picture.from_figure(
            "Task 1: shape and size (Fig. 11-12)", figures.size_predictions(evaluation.trials)
        ),
        tables.build_saccade_table(results),
        *tables.build_verification_tables(results),
        Picture.from_figure(
            "Task 3: imagined paths (Fig. 13-16)",
            figures.imagined_paths(evaluation.imagined_paths),
            "Each is imagined from the shape, size, start and direction of a held-out object.",
        ),
        Picture.from_figure(
            "Task 3: closure by axis (Fig. 17)",
            figures.closure_by_axis(evaluation.imagined_paths, _PAPER_CLOSURE),
            "Means and standard deviations. An eye that never moves closes too: see fidelity.",
        ),
    ]
    if "relations" in results:
        sections += _build_scene_sections(experiment)
    if "learning_curve" in results:
        figure = figures.learning_curve(results["learning_curve"])
        caption = (
            "Means and ranges of the runs. The paper's errors are 0.015-0.025 for the forward "
            "model and about 0.005 for the inverse model."
        )
        sections.append(Picture.from_figure("Learning curve (Fig. 10)", figure, caption))
    if "failures" in results:
        sections.append(build_failure_table(results["failures"]))
    summary = (
        "The simulated iCub learned shapes from its saccades round {training_objects} objects, "
        "and was then asked about {held_out_objects} others (seed {seed}). Figure and table "
        "numbers are those of Jug, Kolenik, Ofner and Farkaš."
    )
    return render_page("Mental imagery", summary.format(**results), sections)


def _identify_first_of_each_class(experiment: Experiment) -> list[Answer]:
    """Identify the first held-out object of each shape. Omit answers without a scan path."""
    held_out, rng = experiment.held_out, np.random.default_rng(0)
    simulator = SceneSimulator(held_out.world)
    answers = []
    for row in np.unique(held_out.n_corners, return_index=True)[1]:
        simulator.set_objects([held_out.scene_object(row)], rng)
        answers.append(experiment.system.identify(simulator, random_state=rng))
    return [answer for answer in answers if answer.beliefs]


def _build_scene_sections(experiment: Experiment) -> list[Table | Picture]:
    """Return the scene scores, and three example scenes with their replies."""
    world, rng = experiment.held_out.world, np.random.default_rng(0)
    simulator = SceneSimulator(world)
    answers = []
    for n_objects in (2, 3, 3):
        simulator.set_objects(random_scene(n_objects, world.name, rng), rng)
        answers.append(experiment.system.describe(simulator))
    return [
        tables.build_relation_table(experiment.evaluation.results),
        Picture.from_figure("Three scenes and their scan paths", figures.plot_scenes(answers)),
        Table("What the robot said of them", ("Answer",), [(answer.text,) for answer in answers]),
    ]
