import os
import subprocess
import sys

FIT_TWICE_SCRIPT = """
import numpy as np
from sensorimotor.imagery._parallel import run_jobs
from sensorimotor.imagery.optimizers import LBFGS

SCALES = np.linspace(1, 100, 400)

def compute_loss(weights, rows, progress):
    return (SCALES * (weights[0] - 1) ** 4).sum()

def fit_weights():
    return LBFGS(60)(compute_loss, [np.zeros_like(SCALES)], 1, None)[0]

first, second = run_jobs("Fitting", [fit_weights, fit_weights], n_jobs=1)
np.testing.assert_array_equal(first, second)
"""


def test_first_lbfgs_fit_matches_later_fits():
    # A new process, because the first fit must be the one that loads SciPy.
    process = subprocess.run(
        [sys.executable, "-c", FIT_TWICE_SCRIPT],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
