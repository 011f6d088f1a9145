"""Matplotlib plots of a fitted map, with lattice row 0 at the top.

`model` is a `SOM`, `MergeSOM`, `SOMClassifier` or `SOMRegressor`, or a fitted `Pipeline` that
contains one. `X` is then the pipeline's input. Each function draws on `ax`, or on a new figure if
`ax` is `None`, and returns the axes.
"""

from sensorimotor.maps.plots._classes import plot_clusters, plot_labels
from sensorimotor.maps.plots._glyphs import plot_codebook, plot_pies, plot_spanning_tree
from sensorimotor.maps.plots._lines import plot_borders, plot_path, plot_training
from sensorimotor.maps.plots._values import (
    plot_components,
    plot_hits,
    plot_u_matrix,
    plot_units,
    plot_variable,
)

__all__ = [
    "plot_borders",
    "plot_clusters",
    "plot_codebook",
    "plot_components",
    "plot_hits",
    "plot_labels",
    "plot_path",
    "plot_pies",
    "plot_spanning_tree",
    "plot_training",
    "plot_u_matrix",
    "plot_units",
    "plot_variable",
]
