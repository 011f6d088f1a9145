"""Self-contained HTML reports."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 110


@dataclass(frozen=True)
class Table:
    """A table of formatted cells, for a report or the terminal."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


def build_failure_table(failures: Iterable[Mapping[str, object]]) -> Table:
    """Return a table of `failures`, each a mapping of run settings plus an `error` key."""
    rows = [
        (
            ", ".join(f"{key} {value}" for key, value in run.items() if key != "error"),
            str(run["error"]),
        )
        for run in failures
    ]
    return Table(
        "Runs that failed", ("Settings", "Error"), rows, "The other results exclude these runs."
    )


@dataclass(frozen=True)
class Picture:
    """An encoded image for a report."""

    title: str
    content: bytes
    caption: str = ""
    media_type: str = "image/png"

    @classmethod
    def from_figure(cls, title: str, figure: Figure, caption: str = "") -> Self:
        """Render `figure` to PNG immediately, so that a report keeps no figures in memory."""
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
        return cls(title, buffer.getvalue(), caption)

    @property
    def data_uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


def render_page(title: str, summary: str, sections: Sequence[Table | Picture]) -> str:
    """Return the report as HTML, with all text escaped."""
    import jinja2

    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    return template.render(title=title, summary=summary, sections=sections)
