"""The `sensorimotor study` command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from sensorimotor.cli._directory import OutputDirectory
from sensorimotor.cli._output import print_table, raise_on_failures, serialize_json
from sensorimotor.cli._recordings import RecordingOptions

type _Experiment = Literal["conditions", "f5", "stsp", "phase-b", "kappa", "occlusion"]


def command(
    *,
    output_directory: Annotated[Path, Parameter(name="--out")] = Path("out/study"),
    n_seeds: Annotated[int, Parameter(name="--seeds")] = 10,
    first_seed: Annotated[int, Parameter(name="--seed")] = 0,
    experiments: Annotated[list[_Experiment] | None, Parameter(name="--only", negative=())] = None,
    n_jobs: Annotated[int | None, Parameter(name="--jobs")] = None,
    scheduler: Annotated[str | None, Parameter(name="--scheduler")] = None,
    recordings: RecordingOptions | None = None,
) -> None:
    """Run all of the mirror paper's experiments over many seeds, with controls.

    Parameters
    ----------
    output_directory
        Directory for study.csv, results.json and report.html. Finished runs are cached there,
        so repeating the command resumes it.
    n_seeds
        Number of seeds.
    first_seed
        The first seed.
    experiments
        Run only this experiment. May be repeated.
    n_jobs
        Number of local processes. Defaults to one per core.
    scheduler
        Address of a Dask scheduler to submit the runs to.
    """
    from sensorimotor._utils.validation import validate_integer
    from sensorimotor.mirror.study import EXPERIMENTS, run_study
    from sensorimotor.mirror.study._report import build_summary, build_tables, render_report

    validate_integer("--seed", first_seed, min_value=0)
    validate_integer("--seeds", n_seeds, min_value=2, max_value=1000)
    if n_jobs not in (None, -1):
        validate_integer("--jobs", n_jobs)
    recordings = recordings or RecordingOptions()
    data = recordings.load_data()
    options = {"--seeds": n_seeds, "--seed": first_seed, "--only": experiments}
    file_names = ("study.csv", "results.json", "report.html")
    output = OutputDirectory(
        output_directory, "study", file_names, options | recordings.get_flags()
    )
    results = run_study(
        range(first_seed, first_seed + n_seeds),
        experiments or EXPERIMENTS,
        recordings=data,
        held_out=recordings.test_fraction,
        keep_in=output_directory / "runs",
        n_jobs=n_jobs,
        scheduler=scheduler,
    )
    output.write_files(
        {
            "study.csv": results.to_csv(),
            "results.json": serialize_json(build_summary(results)),
            "report.html": render_report(results),
        }
    )
    for table in build_tables(results, compact=True):
        print_table(table)
    raise_on_failures(results.failures)
