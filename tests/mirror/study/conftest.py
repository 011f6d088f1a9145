import pytest

from sensorimotor.mirror import RECIPES
from sensorimotor.mirror.study import _plan, trials


@pytest.fixture(scope="module")
def _small_study(small_recipe):
    """Shrink both recipes and every grid, keeping the paper's points in the grids."""
    paper_recipe = small_recipe.changed(
        blends=0, scale_per_view=True, alpha=0.3, f5__alpha=0.8, stsp__alpha=0.9, stsp__beta=0.8
    )
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(RECIPES, "default", small_recipe)
        monkeypatch.setitem(RECIPES, "paper", paper_recipe)
        monkeypatch.setattr(_plan, "PHASE_A_GRID", [0.8, 0.9])
        monkeypatch.setattr(_plan, "PHASE_B_ALPHAS", [0.3, 0.7])
        monkeypatch.setattr(_plan, "PHASE_B_BETAS", [0.2, 0.6])
        monkeypatch.setattr(_plan, "KAPPAS", [0.0, 0.9])
        monkeypatch.setattr(trials, "VISIBLE_FRACTIONS", [4 / 16, 7 / 16])
        monkeypatch.setattr(trials, "_CURVE_VIEWS_DEG", [0, 45])
        monkeypatch.setattr(trials, "_CURVE_PREFIX_FRACTIONS", [0.5, 1])
        yield
