"""The paper's claims, each with a measure and a criterion for reproducing it."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from sensorimotor.mirror._paper import MONKEY_INVARIANT_FRACTION, PAPER_UNIT_COUNTS
from sensorimotor.mirror.study._grid_search import (
    GridPoint,
    compute_alpha_sensitivity,
    find_best_point,
    get_paper_point,
    score_grid,
)
from sensorimotor.mirror.study._plan import FULL_MODEL, GRADED_OUTPUT, KAPPA_ZERO
from sensorimotor.mirror.study.results import Estimate, Results, ValuesBySeed

type Verdict = Literal["reproduces", "inconclusive", "does not reproduce"]

_MIN_RELATIVE_SCORE = 0.97
_RELATIVE_TOLERANCE = 0.15

_SEARCH_LABELS = {
    "f5": "F5's best alpha, beta",
    "stsp": "STSp's best alpha, beta",
    "phase-b": "Phase B's best alpha, beta",
    "kappa": "The best kappa",
}


class ClaimResult(NamedTuple):
    """The outcome of testing one claim. Its strings are display text."""

    statement: str
    measure: str
    estimate: Estimate
    criterion: str
    verdict: Verdict

    def to_dict(self) -> dict[str, Any]:
        """Convert to the keys of results.json."""
        return {
            "claim": self.statement,
            "measure": self.measure,
            "estimate": self.estimate.to_dict(),
            "rule": self.criterion,
            "reproduced": self.verdict == "reproduces",
            "verdict": self.verdict,
        }


class _Criterion(NamedTuple):
    """A rule for reproducing a claim, and the test of whether the interval contradicts it."""

    description: str
    is_met: Callable[[Estimate], bool]
    is_contradicted: Callable[[Estimate], bool]

    def judge_estimate(self, estimate: Estimate) -> Verdict:
        if self.is_met(estimate):
            return "reproduces"
        return "does not reproduce" if self.is_contradicted(estimate) else "inconclusive"


class _Claim(NamedTuple):
    statement: str
    measure: str
    values: ValuesBySeed
    criterion: _Criterion


def evaluate_claims(results: Results) -> list[ClaimResult]:
    """Test every claim for which `results` has at least two seeds of the paper's recipe."""
    claims = [
        *_build_count_claims(results),
        *_build_unit_type_claims(results),
        *_build_topography_claims(results),
        *_build_ablation_claims(results),
        *_build_search_claims(results),
    ]
    return [
        ClaimResult(statement, measure, estimate, rule.description, rule.judge_estimate(estimate))
        for statement, measure, values, rule in claims
        if (estimate := Estimate.from_seeds(values)) is not None
    ]


def _require_above(bound: float) -> _Criterion:
    return _Criterion(
        f"interval above {bound:g}",
        lambda estimate: estimate.low > bound,
        lambda estimate: estimate.high <= bound,
    )


def _require_near(target: float) -> _Criterion:
    # The paper reports its best-fitting model, so one seed that reaches `target` suffices.
    return _Criterion(
        f"{target:g} within the seeds' range, or within {_RELATIVE_TOLERANCE:.0%} of the mean",
        lambda estimate: (
            estimate.min <= target <= estimate.max
            or abs(estimate.mean - target) <= _RELATIVE_TOLERANCE * target
        ),
        lambda estimate: (
            estimate.high < (1 - _RELATIVE_TOLERANCE) * target
            or estimate.low > (1 + _RELATIVE_TOLERANCE) * target
        ),
    )


def _get_values(results: Results, measure: str, condition: str = FULL_MODEL) -> ValuesBySeed:
    """Return `measure` for the paper's recipe under `condition`."""
    return results.by_seed(
        experiment="conditions", recipe="paper", condition=condition, measure=measure
    )


def _subtract_paired(left: ValuesBySeed, right: ValuesBySeed) -> ValuesBySeed:
    return {seed: value - right[seed] for seed, value in left.items() if seed in right}


def _format_point(point: GridPoint) -> str:
    return ", ".join(f"{value:g}" for value in point)


def _build_count_claims(results: Results) -> Iterator[_Claim]:
    n_mirror, n_invariant = PAPER_UNIT_COUNTS["mirror_units"], PAPER_UNIT_COUNTS["invariant_units"]
    for label, measure, count in (
        ("mirror units", "mirror_units", n_mirror),
        ("invariant units", "invariant_units", n_invariant),
        ("variant units", "variant_units", n_mirror - n_invariant),
    ):
        values = _get_values(results, measure)
        yield _Claim(f"About {count} {label} emerge", label, values, _require_near(count))
    yield _Claim(
        "The invariant share matches the monkeys'",
        "invariant share of mirror units",
        _get_values(results, "invariant_share"),
        _require_near(MONKEY_INVARIANT_FRACTION),
    )


def _build_unit_type_claims(results: Results) -> Iterator[_Claim]:
    yield _Claim(
        "Most units are selective for one grasp",
        "grasp selectivity",
        _get_values(results, "grasp_selectivity"),
        _require_above(0.5),
    )
    yield _Claim(
        "Every grasp has invariant units of its own",
        "grasps that have one",
        _get_values(results, "grasps_with_invariant_units"),
        _Criterion(
            "over half of the grasps, and all 3 on some seed",
            lambda estimate: estimate.low > 1.5 and estimate.max == 3,
            lambda estimate: estimate.max < 3 and estimate.high < 3,
        ),
    )
    yield _Claim(
        "Units of the reaching phase are invariant",
        "invariant share of units that win mostly in steps 1-5",
        _get_values(results, "invariant_share_of_reaching_units"),
        _require_above(0.5),
    )
    opposite_label = "share of two-view units with opposite views"
    opposite_fractions = _get_values(results, "opposite_share_of_two_view_units")
    yield _Claim(
        "Two-view units prefer neighbouring views",
        opposite_label,
        opposite_fractions,
        _Criterion(
            "interval below chance, 1/3",
            lambda estimate: estimate.high < 1 / 3,
            lambda estimate: estimate.low >= 1 / 3,
        ),
    )
    yield _Claim(
        "Two-view units never pair opposite views",
        opposite_label,
        opposite_fractions,
        _Criterion(
            "none on some seed",
            lambda estimate: estimate.min == 0,
            lambda estimate: estimate.low > 0,
        ),
    )


def _build_topography_claims(results: Results) -> Iterator[_Claim]:
    by_view, by_grasp = _get_values(results, "stsp_by_view"), _get_values(results, "stsp_by_grasp")
    yield _Claim(
        "STSp is ordered first by view",
        "variance of position explained by view, less that by grasp",
        _subtract_paired(by_view, by_grasp),
        _require_above(0),
    )
    yield _Claim(
        "STSp is then ordered by grasp",
        "variance of position explained by grasp within a view",
        _get_values(results, "stsp_by_grasp_within_view"),
        _require_above(0.5),
    )
    yield _Claim(
        "F5 is ordered by grasp",
        "variance of position explained by grasp",
        _get_values(results, "f5_by_grasp"),
        _require_above(0.5),
    )


def _build_ablation_claims(results: Results) -> Iterator[_Claim]:
    selectivity = _get_values(results, "grasp_selectivity")
    for statement, condition in (
        ("A one-hot STSp output improves selectivity", GRADED_OUTPUT),
        ("A high kappa makes grasp dominate view", KAPPA_ZERO),
    ):
        yield _Claim(
            statement,
            f"selectivity, less that with {condition}",
            _subtract_paired(selectivity, _get_values(results, "grasp_selectivity", condition)),
            _require_above(0),
        )


def _build_search_claims(results: Results) -> Iterator[_Claim]:
    for experiment, label in _SEARCH_LABELS.items():
        scores, paper_point = score_grid(results, experiment), get_paper_point(experiment)
        if paper_point not in scores:
            continue
        best_point = find_best_point(scores)
        paper_scores, best_scores = scores[paper_point], scores[best_point]
        yield _Claim(
            f"{label}: {_format_point(paper_point)}",
            f"its score as a share of our best point's, {_format_point(best_point)}",
            {
                seed: score / best_scores[seed]
                for seed, score in paper_scores.items()
                if seed in best_scores
            },
            _Criterion(
                f"mean at least {_MIN_RELATIVE_SCORE}",
                lambda estimate: estimate.mean >= _MIN_RELATIVE_SCORE,
                lambda estimate: estimate.high < _MIN_RELATIVE_SCORE,
            ),
        )
    yield _Claim(
        "F5 is sensitive to alpha and robust to beta",
        "range of WD over alpha, less that over beta",
        compute_alpha_sensitivity(results),
        _require_above(0),
    )
