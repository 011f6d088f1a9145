"""Codebook initialization and the training loops, independent of the estimators."""
