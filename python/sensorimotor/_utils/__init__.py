"""Validation, atomic file writes, progress bars and `n_jobs`, shared by every package."""
