import pytest

from sensorimotor.mirror.study import Results
from sensorimotor.mirror.study._claims import evaluate_claims
from sensorimotor.mirror.study._plan import FULL_MODEL


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([60, 70, 89], "reproduces"),
        ([60, 70, 71], "inconclusive"),
        ([60, 61, 62], "does not reproduce"),
    ],
)
def test_count_claim_depends_on_seed_range(counts, expected):
    factors = {"experiment": "conditions", "recipe": "paper", "condition": FULL_MODEL}
    rows = [
        factors | {"measure": "mirror_units", "seed": seed, "value": count}
        for seed, count in enumerate(counts)
    ]
    (claim,) = evaluate_claims(Results(rows, []))
    assert (claim.statement, claim.verdict) == ("About 88 mirror units emerge", expected)
