"""The summary table and HTML report of one experiment."""

from typing import Any

from sensorimotor.mirror import figures
from sensorimotor.mirror._experiment.accuracy import plot_accuracy_curves, plot_confusion_matrix
from sensorimotor.mirror._experiment.animation import render_animation
from sensorimotor.mirror._experiment.keypoints import MAX_GRID_SIZE, plot_keypoints
from sensorimotor.mirror._experiment.rendering import plot_grasp_postures
from sensorimotor.mirror._experiment.run import Experiment
from sensorimotor.mirror._paper import (
    CITATION,
    MONKEY_INVARIANT_FRACTION,
    MONKEY_MIRROR_FRACTION,
    PAPER_UNIT_COUNTS,
)
from sensorimotor.reports import Picture, Table, render_page

_HIT_MAP_CAPTION = (
    "Each pie is a unit that wins at least three steps. Small pies win mostly in the first half "
    "of a movement, while the arm reaches. With many actions, a unit of F5 shows the number of "
    "its most frequent one."
)


def _format_unit_counts(counts: dict[str, Any]) -> list[str]:
    """Format the mirror, invariant and variant unit counts with their percentages."""
    n_mirror, n_invariant = counts["mirror_units"], counts["invariant_units"]
    return [
        f"{count} ({count / max(total, 1):.0%})"
        for count, total in [
            (n_mirror, counts["f5_units"]),
            (n_invariant, n_mirror),
            (n_mirror - n_invariant, n_mirror),
        ]
    ]


def build_summary_table(results: dict[str, Any]) -> Table:
    """Compare `Experiment.results` with the paper and with the monkey data."""
    monkey_fractions = (
        MONKEY_MIRROR_FRACTION,
        MONKEY_INVARIANT_FRACTION,
        1 - MONKEY_INVARIANT_FRACTION,
    )
    count_rows = zip(
        (f"Mirror units, of {results['f5_units']}", "  invariant to the view", "  variant"),
        _format_unit_counts(results),
        _format_unit_counts(PAPER_UNIT_COUNTS),
        (f"{fraction:.0%}" for fraction in monkey_fractions),
        strict=True,
    )
    control_label = f"  shuffled control (chance {results['chance']:.2f})"
    return Table(
        f"Mirror neurons: {results['recipe']} recipe, seed {results['seed']}",
        ("", "This run", "The paper", "Monkeys"),
        [
            *count_rows,
            ("Grasp selectivity", f"{results['grasp_selectivity']:.2f}", '"most"', ""),
            ("Recognition by F5's vote", f"{results['recognition']:.2f}", "not tested", ""),
            (control_label, f"{results['shuffled_recognition']:.2f}", "none", ""),
        ],
        "Counts alone prove nothing, since randomly paired data gives similar ones. In the vote, "
        "units are labelled by movement alone, and those that win from unseen visual sequences "
        f"decide. The control is its mean over {len(results['shuffled_recognition_runs'])} random "
        "pairings.",
    )


def build_accuracy_table(results: dict[str, Any]) -> Table:
    """Compare the accuracy of `predict` with its ablations and with supervised baselines."""
    dtw_label = "Dynamic time warping (DTW)"
    if results["dtw_movements"] < results["held_out_movements"]:
        dtw_label += f", on {results['dtw_movements']} random movements"
    accuracies = {
        "This model": results["accuracy"],
        "  with no context": results["no_context_accuracy"],
        "  with shuffled pairs": results["shuffled_accuracy"],
        dtw_label: results["dtw_accuracy"],
        "Nearest neighbour of the last frame": results["nearest_neighbour_accuracy"],
        "Chance": results["chance"],
    }
    return Table(
        "Recognition of held-out actions",
        ("Classifier", "Accuracy"),
        [
            (label, "too large to run" if accuracy is None else f"{accuracy:.2f}")
            for label, accuracy in accuracies.items()
        ],
        "The model trains without labels, and “unknown” counts as wrong. DTW and the nearest "
        "neighbour are given the labels, and the model's preprocessing and blends.",
    )


def _build_quality_table(results: dict[str, Any]) -> Table:
    return Table(
        "The maps of phase A",
        ("Map", "Units that win (WD)", "Entropy in bits (ENT)", "Quantization error (QE)"),
        [
            (label, *(f"{value:.2f}" for value in results[key].values()))
            for label, key in (("F5", "f5"), ("STSp", "stsp"))
        ],
    )


def _build_simulator_sections(experiment: Experiment) -> list[Picture]:
    return [
        Picture(
            "Mirroring, step by step",
            render_animation(experiment.system, experiment.test),
            "Held-out movements. F5's winner from vision alone (circle) follows its winner from "
            "movement (square): that is mirroring.",
            "image/gif",
        ),
        Picture.from_figure(
            "The grasps (Fig. 2)",
            plot_grasp_postures(),
            "Where each grasp ends without noise. The thumb is blue.",
        ),
    ]


def render_report(experiment: Experiment, source: str, *, is_icub: bool, is_simulated: bool) -> str:
    """Render the HTML report.

    Parameters
    ----------
    experiment : Experiment
    source : str
        Description of the data source.
    is_icub : bool
        Whether the data comes from `record_grasps`.
    is_simulated : bool
        Whether it was recorded in the embedded simulator, which can render the movements.
    """
    system, train, results = experiment.system, experiment.train, experiment.results
    sections: list[Table | Picture] = [
        build_accuracy_table(results),
        Picture.from_figure(
            "Confusion matrix",
            plot_confusion_matrix(results["confusion"], train.kinds),
            "The model's answers, as percentages of each action's held-out sequences.",
        ),
        Picture.from_figure(
            "Accuracy against frames seen",
            plot_accuracy_curves(results["accuracy_by_frames"], results["chance"]),
            "The rest of each movement is hidden. The nearest neighbour compares the last visible "
            "frame with the training frames at the same fraction of their movements.",
        ),
        build_summary_table(results),
        *(_build_simulator_sections(experiment) if is_simulated else []),
        Picture.from_figure(
            "What the cameras see (Fig. 3 and 4)",
            plot_keypoints(train, is_icub),
            "One movement of each action, from its start in grey to its end in colour. With more "
            f"than {MAX_GRID_SIZE} actions, only the first view is shown.",
        ),
        Picture.from_figure(
            "Winner maps (Fig. 6)", figures.winner_maps(system, train), _HIT_MAP_CAPTION
        ),
        _build_quality_table(results),
        Picture.from_figure(
            "Mirror maps (Fig. 7)",
            figures.mirror_maps(system, experiment.census, train),
            f"{_HIT_MAP_CAPTION} A unit with every view's colour is invariant.",
        ),
        Picture.from_figure(
            "View preference (Fig. 8)",
            figures.view_preference(experiment.census, train.views),
            "The monkeys saw three views and the paper's model four. These two shares are all "
            "that we have of the monkeys' data (Caggiano and others, 2011). The default recipe "
            "was tuned toward their share, so a match is a fit and not a prediction.",
        ),
    ]
    title = "Mirror neurons in the iCub" if is_icub else "Mirror neurons"
    subjects = results["held_out_subjects"]
    is_across_people = subjects and train.subjects is not None and subjects[0] not in train.subjects
    test_note = f" Held-out subjects: {', '.join(subjects)}." if is_across_people else ""
    summary = (
        f"Trained on {len(train)} movements and tested on {len(experiment.test)} others, each "
        f"from {len(train.views)} views.{test_note} Data: {source}. "
        f"Figure numbers are those of {CITATION}."
    )
    return render_page(title, summary, sections)
