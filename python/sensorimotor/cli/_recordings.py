"""Command-line options for loading recordings from files."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from sensorimotor.mirror import GraspData


@Parameter(name="*", group="Your own recordings")
@dataclass(frozen=True)
class RecordingOptions:
    """Paths of a motor table and a visual table, and their train/test split.

    Parameters
    ----------
    motor_path
        Table of instance, grasp, step and joint values: delimited text, .gz or .xlsx.
    visual_path
        Table of instance, grasp, view, step and image coordinates.
    test_fraction
        Fraction of the movements to hold out for testing. A subject column holds out whole people.
    """

    motor_path: Annotated[Path | None, Parameter(name="--motor")] = None
    visual_path: Annotated[Path | None, Parameter(name="--visual")] = None
    test_fraction: Annotated[float, Parameter(name="--held-out")] = 0.3

    def load_data(self) -> GraspData | None:
        """Read both tables, or return None if neither path is set."""
        from sensorimotor.mirror import read_recordings

        if self.motor_path is None and self.visual_path is None:
            return None
        if self.motor_path is None or self.visual_path is None:
            missing_flag = "--motor" if self.motor_path is None else "--visual"
            raise ValueError(
                f"--motor and --visual must be given together, but {missing_flag} is missing"
            )
        return read_recordings(self.motor_path, self.visual_path)

    def get_flags(self) -> dict[str, object]:
        """Return these options keyed by flag, with absolute paths."""
        return {
            "--motor": self.motor_path and self.motor_path.resolve(),
            "--visual": self.visual_path and self.visual_path.resolve(),
            "--held-out": self.test_fraction if self.motor_path else None,
        }

    def format_filenames(self) -> str:
        """Return the data source as it appears in results.json and the report."""
        return " and ".join(path.name for path in (self.motor_path, self.visual_path) if path)
