import io
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from sensorimotor import SOM, MergeSOM
from sensorimotor._utils import progress
from sensorimotor.maps import _trainable
from sensorimotor.maps._training import online

X = np.random.default_rng(0).normal(size=(1000, 32))


class StopTraining(Exception):
    pass


def patch_show_progress(monkeypatch, module, on_report):
    """Replace `module.show_progress`, and return the list that records its arguments."""
    calls = []

    @contextmanager
    def fake_show_progress(description, total, enabled=True, unit="step"):
        calls.append((description, total, enabled, unit))
        yield on_report

    monkeypatch.setattr(module, "show_progress", fake_show_progress)
    return calls


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(
    ("map_class", "module", "total", "unit"),
    [(SOM, _trainable, 3, "stage"), (MergeSOM, online, 3000, "step")],
)
def test_fit_progress_bar_arguments(monkeypatch, map_class, module, total, unit, enabled):
    calls = patch_show_progress(monkeypatch, module, lambda count: None)
    map_class((2, 2), epochs=3, progress=enabled).fit(X)
    assert calls == [(map_class.__name__, total, enabled, unit)]


def test_batch_fit_reports_each_epoch(monkeypatch):
    counts = []
    patch_show_progress(monkeypatch, _trainable, counts.append)
    SOM((2, 2), epochs=3).fit(X)
    assert counts == [0, 1, 2]


def test_online_fit_reports_increasing_step_counts(monkeypatch):
    counts = []

    def record_two_reports(count):
        counts.append(count)
        if len(counts) == 2:
            raise StopTraining

    patch_show_progress(monkeypatch, online, record_two_reports)
    # The engine reports every 0.1 s, and this fit would take several seconds.
    with pytest.raises(StopTraining):
        MergeSOM((24, 24), epochs=5000).fit(X)
    assert 0 <= counts[0] < counts[1] < 5000 * len(X)


@pytest.mark.parametrize(
    ("is_terminal", "enabled", "expected_visible"),
    [(True, True, True), (False, True, False), (True, False, False)],
)
def test_progress_bar_visible_only_in_terminal(monkeypatch, is_terminal, enabled, expected_visible):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "DISPLAY_DELAY_S", 0)
    SOM((2, 2), epochs=3, progress=enabled).fit(X)
    assert ("SOM" in stderr.getvalue()) == expected_visible
