import sys
import time

import pytest

from sensorimotor._utils import progress


@pytest.mark.parametrize(
    ("is_terminal", "enabled", "delay_s", "expected"),
    [
        (True, True, 0, True),
        (False, True, 0, False),
        (True, False, 0, False),
        (True, True, 60, False),
    ],
)
def test_show_progress_visibility(is_terminal, enabled, delay_s, expected, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DISPLAY_DELAY_S", delay_s)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with progress.show_progress("Training", 10, enabled) as report_progress:
        time.sleep(0.11)  # tqdm's minimum refresh interval is 0.1 s.
        report_progress(7)
    assert ("7/10" in capsys.readouterr().err) == expected
