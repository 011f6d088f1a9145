"""The study's tables, JSON summary and HTML report."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from sensorimotor.mirror._paper import CITATION
from sensorimotor.mirror.grasps import STEPS_PER_MOVEMENT
from sensorimotor.mirror.recipes import RECIPES
from sensorimotor.mirror.study import figures
from sensorimotor.mirror.study._claims import evaluate_claims
from sensorimotor.mirror.study._plan import CONDITION_OVERRIDES, OCCLUSION_CONDITIONS
from sensorimotor.mirror.study.results import Estimate, Results
from sensorimotor.reports import Picture, Table, build_failure_table, render_page

# measure -> (full heading, compact heading)
_MEASURE_HEADINGS = {
    "mirror_units": ("Mirror units", "Units"),
    "invariant_share": ("Invariant share", "Invar."),
    "grasp_selectivity": ("Selectivity", "Select."),
    "recognition": ("F5's vote", "Vote"),
    "recognition_between_views": ("Vote, 45° off", "45° off"),
    "accuracy": ("predict", "Pred."),
    "accuracy_between_views": ("predict, 45° off", "45° off"),
}
_OCCLUSION_HEADINGS = {
    "accuracy": "Action",
    "end_posture_rms_deg": "End posture, °",
    "held_posture_rms_deg": "Last posture held, °",
}
_REPORTED_VISIBLE_FRAMES = 7
_CONTOUR_CAPTION = "The star is the paper's choice, and the dot our best point by WD and ENT"


def _estimate_measures(
    results: Results, measures: Iterable[str], **filters: Any
) -> dict[str, Estimate]:
    return {
        measure: estimate
        for measure in measures
        if (estimate := results.estimate(measure=measure, **filters))
    }


def _collect_estimates(results: Results, experiment: str) -> dict[str, dict[str, Estimate]]:
    """Return `{"recipe: condition": {measure: estimate}}`, omitting entries without data."""
    table = {}
    for recipe, condition in product(RECIPES, CONDITION_OVERRIDES):
        filters = {"experiment": experiment, "recipe": recipe, "condition": condition}
        if estimates := _estimate_measures(results, _MEASURE_HEADINGS, **filters):
            table[f"{recipe}: {condition}"] = estimates
    return table


def _build_condition_table(
    results: Results, experiment: str, title: str, caption: str, compact: bool
) -> Table:
    table = _collect_estimates(results, experiment)
    headings = {
        measure: compact_heading if compact else full_heading
        for measure, (full_heading, compact_heading) in _MEASURE_HEADINGS.items()
        if any(measure in estimates for estimates in table.values())
    }

    def format_cell(estimate: Estimate | None) -> str:
        return estimate.to_text(show_interval=not compact) if estimate else ""

    rows = [
        [label, *(format_cell(estimates.get(measure)) for measure in headings)]
        for label, estimates in table.items()
    ]
    return Table(title, ["Recipe and condition", *headings.values()], rows, caption)


def _build_claim_table(results: Results, compact: bool) -> Table:
    columns = slice(3 if compact else None)
    rows = [
        (statement, estimate.to_text(), verdict, measure, criterion)
        for statement, measure, estimate, criterion, verdict in evaluate_claims(results)
    ]
    return Table(
        "The paper's claims",
        ("Claim", "Ours", "Verdict", "Measure", "Rule")[columns],
        [row[columns] for row in rows],
        "A claim that fails its rule is inconclusive if its 95% interval does not exclude it; "
        "more seeds may settle it. "
        "Judged on the paper's recipe, whose epochs, rates and widths are our choice. The paper "
        "also says that Eq. 7 helps selectivity; it is monotonic, so it changes no winner and "
        "none of these figures.",
    )


def _collect_occlusion_estimates(results: Results) -> dict[str, dict[str, Estimate]]:
    """Return `{condition: {measure: estimate}}` at `_REPORTED_VISIBLE_FRAMES`."""
    filters = {"experiment": "occlusion", "seen": _REPORTED_VISIBLE_FRAMES / STEPS_PER_MOVEMENT}
    return {
        condition: estimates
        for condition in OCCLUSION_CONDITIONS
        if (
            estimates := _estimate_measures(
                results, _OCCLUSION_HEADINGS, condition=condition, **filters
            )
        )
    }


def _build_occlusion_table(results: Results) -> Table:
    rows = [
        [
            condition,
            *(estimates[key].to_text() if key in estimates else "" for key in _OCCLUSION_HEADINGS),
        ]
        for condition, estimates in _collect_occlusion_estimates(results).items()
    ]
    return Table(
        f"Occlusion after {_REPORTED_VISIBLE_FRAMES} of {STEPS_PER_MOVEMENT} frames",
        ["Condition", *_OCCLUSION_HEADINGS.values()],
        rows,
        "The default recipe's accuracy, and the RMS error of the end posture that F5 reaches from "
        "its context. The last column is the error if F5 stopped at the last visible frame.",
    )


def build_tables(results: Results, compact: bool = False) -> list[Table]:
    """Return the non-empty result tables. `compact` narrows them to fit a terminal."""
    tables = [
        build_failure_table(results.failures),
        _build_claim_table(results, compact),
        _build_condition_table(
            results,
            "conditions",
            "Recipes, ablations and controls",
            "Recognition is of held-out movements, and “45° off” from views midway between the "
            "trained ones. Chance is 1/3. The nearest neighbour compares last frames and is given "
            "the labels. The default recipe was tuned toward the monkeys' invariant share, so its "
            "match is a fit and not a prediction.",
            compact,
        ),
        _build_occlusion_table(results),
        _build_condition_table(
            results,
            "recordings",
            "Your recordings",
            "Each seed holds out other movements.",
            compact,
        ),
    ]
    return [table for table in tables if table.rows]


def build_summary(results: Results) -> dict[str, Any]:
    """Return the contents of results.json."""

    def serialize_estimates(table: dict[str, dict[str, Estimate]]) -> dict[str, Any]:
        return {
            label: {measure: estimate.to_dict() for measure, estimate in estimates.items()}
            for label, estimates in table.items()
        }

    return {
        "claims": [claim.to_dict() for claim in evaluate_claims(results)],
        "conditions": serialize_estimates(_collect_estimates(results, "conditions")),
        "recordings": serialize_estimates(_collect_estimates(results, "recordings")),
        "occlusion": serialize_estimates(_collect_occlusion_estimates(results)),
        "failures": results.failures,
    }


def render_report(results: Results) -> str:
    """Render the HTML report, omitting figures whose experiment has no results."""
    plots = [
        (
            "Generalisation of the default recipe",
            figures.plot_generalization(results),
            "Dotted lines are the trained views, and the dashed line is chance. Early in a "
            "movement the model's vote is empty or tied, which counts as wrong.",
        ),
        (
            "Occlusion",
            figures.plot_occlusion(results),
            "The end of each grasp is hidden, as in Umiltà et al. (2001). The nearest neighbour "
            "copies the label and end posture of the closest training movement.",
        ),
        ("F5's alpha and beta (Fig. 5)", figures.contours(results, "f5"), f"{_CONTOUR_CAPTION}."),
        ("STSp's alpha and beta", figures.contours(results, "stsp"), f"{_CONTOUR_CAPTION}."),
        (
            "Phase B's alpha and beta",
            figures.contours(results, "phase-b"),
            f"F5 from vision alone. {_CONTOUR_CAPTION} and selectivity.",
        ),
        ("Kappa", figures.plot_kappa_curves(results), "The dotted line is the paper's choice."),
    ]
    pictures = [
        Picture.from_figure(title, figure, caption) for title, figure, caption in plots if figure
    ]
    n_seeds = len({row["seed"] for row in results.rows})
    summary = (
        f"Means of {n_seeds} seeds, with 95% intervals. Each seed has its own movements and its "
        f"own training. The claims are those of {CITATION}."
    )
    return render_page("The mirror-neuron study", summary, [*build_tables(results), *pictures])
