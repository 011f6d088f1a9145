"""Tables of results and answers, for the terminal and the HTML report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sensorimotor.imagery.evaluation.trials import Trial
from sensorimotor.imagery.memory import Answer
from sensorimotor.reports import Table

type Results = Mapping[str, Any]

# Result key, label, format specification and the paper's value.
_SUMMARY_ROWS = (
    ("shape_accuracy", "Task 1: shape", ".1%", "100%"),
    ("size_accuracy", "Task 1: size label", ".1%", "95-100%"),
    ("verification_f1", "Task 2: F1, {focus_px:g} px focus", ".3f", "0.93 at 30 px"),
    ("closure", "Task 3: closure", ".1%", "91-92%"),
    ("fidelity", "Task 3: fidelity", ".3f", "not measured"),
    ("inverse_error_deg", "Inverse model's error (°)", ".3f", "about 0.5"),
    ("relation_accuracy", "Scenes wholly right", ".1%", "not done"),
)
_CONTROL_COLUMNS = (
    ("shape_accuracy", ".1%"),
    ("size_accuracy", ".1%"),
    ("verification_f1", ".3f"),
    ("fidelity", ".3f"),
    ("distractors_rejected", ".1%"),
)
_MAX_ERROR_ROWS = 20
_PAPER_CONFUSION = {
    "true_positives": 35,
    "false_negatives": 5,
    "false_positives": 0,
    "true_negatives": 40,
}
_PAPER_VERIFICATION = {"precision": "1", "recall": "0.88", "accuracy": "0.94", "f1": "0.93"}


def build_summary_table(results: Results) -> Table:
    """Tabulate the main scores with their intervals and the paper's values."""
    rows = [
        (
            label.format(**results),
            format(results[key], format_spec),
            " to ".join(format(bound, format_spec) for bound in results["intervals"][key]),
            paper_value,
        )
        for key, label, format_spec, paper_value in _SUMMARY_ROWS
        if key in results
    ]
    title = "{recipe} recipe, {world} world, {held_out_objects} held-out objects".format(**results)
    caption = "The paper's figures are for upright triangles and squares without noise."
    return Table(
        title.capitalize(), ("Measure", "Ours", "95% interval", "The paper"), rows, caption
    )


def _format_size(size: float) -> str:
    return "" if math.isnan(size) else f"{size:.2f}"


def build_control_table(results: Results) -> Table:
    """Tabulate the trained system beside corner counting and untrained networks."""
    rows = [
        (
            label,
            *(format(scores[key], spec) if key in scores else "" for key, spec in _CONTROL_COLUMNS),
        )
        for label, scores in (
            ("Trained", {**results, **results["controls"]["trained"]}),
            ("Counting corners", results["controls"]["corner_count"]),
            ("Untrained networks", results["controls"]["untrained"]),
        )
    ]
    return Table(
        "Controls",
        (
            "System",
            "Task 1: shape",
            "Task 1: size",
            "Task 2: F1",
            "Task 3: fidelity",
            "Distractors rejected",
        ),
        rows,
        "The controls get the first {objects} held-out objects. The {distractors} distractors have "
        "four corners but are not squares: rectangles, rhombi, trapezoids and kites. The contour "
        "memory rejects them, so training the networks does not change that column.".format(
            **results["controls"]
        ),
    )


def build_error_table(trials: Sequence[Trial]) -> Table:
    """Tabulate the first held-out objects on which task 1 or task 2 failed."""
    rows = [
        (str(index), trial.shape, f"{trial.size:.3f}", "; ".join(errors))
        for index, trial in enumerate(trials)
        if (errors := _describe_errors(trial))
    ]
    caption = f"{len(rows)} of {len(trials)} objects failed. At most {_MAX_ERROR_ROWS} are listed."
    columns = ("Object", "Shape", "Size", "What went wrong")
    return Table("Failures in tasks 1 and 2", columns, rows[:_MAX_ERROR_ROWS], caption)


def _describe_errors(trial: Trial) -> list[str]:
    errors = []
    if not trial.is_shape_correct:
        errors.append(f"named {trial.predicted_shape}" if trial.predicted_shape else "not named")
    if trial.predicted_size is not None and not trial.is_size_correct:
        errors.append(f"size judged as {trial.predicted_size:.3f}")
    if not trial.true_positive:
        errors.append("own shape not confirmed")
    if trial.false_positive:
        errors.append("another shape confirmed")
    return errors


def build_answer_table(answer: Answer) -> Table:
    """Tabulate each fixation with the forward model's belief. The first has no belief."""
    belief_cells = [("",) * 4] + [
        (belief.shape, f"{belief.confidence:.0%}", _format_size(belief.size), belief.corner)
        for belief in answer.beliefs
    ]
    rows = [
        (str(step), *(f"{angle:.1f}°" for angle in fixation_deg), *cells)
        for step, (fixation_deg, cells) in enumerate(
            zip(answer.scan_path_deg, belief_cells, strict=False)
        )
    ]
    columns = ("Saccade", "Azimuth", "Elevation", "Shape", "Confidence", "Size", "Corner")
    return Table("Scan path and beliefs", columns, rows)


def build_saccade_table(results: Results) -> Table:
    """Tabulate the shape accuracy after each saccade."""
    accuracies = results["shape_accuracy_by_saccade"]
    return Table(
        "Task 1: shape after each saccade",
        ("Saccades", *(str(index + 1) for index in range(len(accuracies)))),
        [("Accuracy", *(f"{accuracy:.1%}" for accuracy in accuracies))],
        "A whole path gives the shape away by its length, so the early beliefs say more.",
    )


def build_verification_tables(results: Results) -> list[Table]:
    """Tabulate the confusion matrix, the scores and the rejection reasons of task 2."""
    scores = results["verification"]
    cells = {key: f"{scores[key]} ({count})" for key, count in _PAPER_CONFUSION.items()}
    return [
        Table(
            "Task 2: confusion matrix (Table 1)",
            ("Asked about", "Yes", "No, or cannot tell"),
            [
                ("its own shape", cells["true_positives"], cells["false_negatives"]),
                ("another shape", cells["false_positives"], cells["true_negatives"]),
            ],
            "Each object is asked about twice. The paper's counts are in brackets.",
        ),
        Table(
            "Task 2: measures (Table 2)",
            ("Measure", "Ours", "The paper"),
            [(key, f"{scores[key]:.3f}", value) for key, value in _PAPER_VERIFICATION.items()],
        ),
        Table(
            "Task 2: why another shape was ruled out",
            ("Reason", "Objects"),
            [(reason, str(count)) for reason, count in results["rejections"].items()],
        ),
    ]


def build_relation_table(results: Results) -> Table:
    """Tabulate the fraction of scenes in which each relation is correct."""
    return Table(
        f"Scenes of two or three objects: {results['scenes']} scenes",
        ("Right in the whole scene", "Share"),
        [(relation, f"{accuracy:.1%}") for relation, accuracy in results["relations"].items()],
    )
