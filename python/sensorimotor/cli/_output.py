"""Printing and formatting shared by the commands."""

import json
import os
import sys
from collections.abc import Mapping, Sized
from contextlib import suppress
from typing import Any

from sensorimotor.reports import Table


def print_text(text: object) -> None:
    """Print `text`, escaping what stdout cannot encode. A closed pipe discards the output."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        print(str(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Otherwise the interpreter fails again when it flushes stdout at exit.
        with suppress(OSError), open(os.devnull, "wb") as null:  # noqa: PTH123
            os.dup2(null.fileno(), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable

    rich_table = RichTable(*table.columns, title=table.title, box=box.SIMPLE_HEAD)
    for row in table.rows:
        rich_table.add_row(*row)
    # Disable markup, so that square brackets in labels are printed literally.
    console = Console(markup=False, highlight=False, emoji=False)
    with console.capture() as capture:
        console.print(rich_table)
    print_text(capture.get().removesuffix("\n"))


def raise_on_failures(failures: Sized) -> None:
    """Raise `ValueError` if `failures` is not empty. Call it after writing the results."""
    if count := len(failures):
        runs = "1 run" if count == 1 else f"{count} runs"
        raise ValueError(f"{runs} failed; run the same command to retry only those")


def serialize_json(results: Mapping[str, Any]) -> str:
    return json.dumps(results, indent=2, allow_nan=False) + "\n"
