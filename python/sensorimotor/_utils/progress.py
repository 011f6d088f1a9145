"""A progress bar for long calls in a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

DISPLAY_DELAY_S = 1.0


def _is_interactive() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def show_progress(
    description: str, total: int, enabled: bool = True, unit: str = "step"
) -> Iterator[Callable[[int], None]]:
    """Yield a callback that takes the number of completed items, out of `total`.

    The bar appears after `DISPLAY_DELAY_S` seconds, and only if stderr is interactive.
    """
    # Even a disabled tqdm creates a multiprocessing lock and starts a monitor thread.
    if not (enabled and _is_interactive()):
        yield lambda completed: None
        return
    # tqdm's text bar also works in notebooks, where Rich's requires ipywidgets.
    with tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=total > 9999,
        leave=False,
        delay=DISPLAY_DELAY_S,
    ) as bar:

        def report_progress(completed: int) -> None:
            bar.update(completed - bar.n)

        yield report_progress
