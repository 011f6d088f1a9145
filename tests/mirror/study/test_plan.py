import pytest

from sensorimotor.mirror.study import run_study
from support.cluster import start_local_cluster


@pytest.mark.usefixtures("_small_study")
def test_run_study_dask_matches_local():
    with start_local_cluster() as cluster:
        results = run_study([0], ["kappa", "f5"], scheduler=cluster.scheduler_address)
    assert len(results.rows) > 20
    assert results.to_csv() == run_study([0], ["kappa", "f5"], n_jobs=1).to_csv()
