"""The experiment that `sensorimotor imagery` runs, and its report."""
