"""The study's long-format results table, and aggregation over seeds."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

type Row = dict[str, Any]
type ValuesBySeed = dict[int, float]

FACTORS = ("experiment", "recipe", "condition", "alpha", "beta", "kappa", "view_deg", "seen")
COLUMNS = (*FACTORS, "seed", "measure", "value")


class Estimate(NamedTuple):
    """A mean over seeds, its 95% Student's t interval `(low, high)`, and the sample's range."""

    mean: float
    low: float
    high: float
    min: float
    max: float
    n_seeds: int

    @classmethod
    def from_seeds(cls, values: ValuesBySeed) -> Estimate | None:
        """Aggregate `values`. Return None for fewer than two, which have no standard error."""
        sample = np.fromiter(values.values(), float)
        if len(sample) < 2:
            return None
        mean = float(sample.mean())
        margin = float(stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample))
        minimum, maximum = float(sample.min()), float(sample.max())
        return cls(mean, mean - margin, mean + margin, minimum, maximum, len(sample))

    def to_text(self, show_interval: bool = True) -> str:
        """Format as "mean ± margin", or as the mean alone."""
        digits = 1 if abs(self.mean) > 4 else 3
        values = (self.mean, self.high - self.mean) if show_interval else (self.mean,)
        return "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}".join(f"{x:.{digits}f}" for x in values)

    def to_dict(self) -> dict[str, float]:
        """Convert to the keys of results.json."""
        return {
            "mean": self.mean,
            "low": self.low,
            "high": self.high,
            "least": self.min,
            "most": self.max,
            "n_seeds": self.n_seeds,
        }


@dataclass(frozen=True)
class Results:
    """The output of `run_study`.

    Attributes
    ----------
    rows : list of dict
        One row per run and measure, with `seed`, `measure`, `value` and the run's factors.
    failures : list of dict
        The factors and `error` of each failed run.
    """

    rows: list[Row]
    failures: list[Row]

    def grouped(self, by: tuple[str, ...], **where: Any) -> dict[tuple[Any, ...], ValuesBySeed]:
        """Filter the rows and group their values.

        Parameters
        ----------
        by : tuple of str
            Names of the factors to group by.
        **where
            Required column values, such as `measure="recognition"`.

        Returns
        -------
        groups : dict
            Maps each combination of the factors, in sorted order, to `{seed: value}`.
        """
        groups: dict[tuple[Any, ...], ValuesBySeed] = defaultdict(dict)
        for row in self.rows:
            if where.items() <= row.items():
                groups[tuple(row[factor] for factor in by)][row["seed"]] = row["value"]
        return dict(sorted(groups.items()))

    def by_seed(self, **where: Any) -> ValuesBySeed:
        """Return `{seed: value}` for the rows that match `where`."""
        return self.grouped((), **where).get((), {})

    def estimate(self, **where: Any) -> Estimate | None:
        """Aggregate the rows that match `where` over seeds, or return None for under two seeds."""
        return Estimate.from_seeds(self.by_seed(**where))

    def to_csv(self) -> str:
        """Format `rows` as CSV text with a header."""
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, COLUMNS)
        writer.writeheader()
        writer.writerows(self.rows)
        return buffer.getvalue()
