"""Datasets: dense, sparse, ragged and Dask input, passed to the engine in chunks."""

from sensorimotor.maps._data.conversion import (
    attach_sample_weight,
    create_row_dataset,
    create_sequence_dataset,
    is_sequence_collection,
    materialize_iterator,
)
from sensorimotor.maps._data.dense import Dataset, mask_features
from sensorimotor.maps._data.frames import get_column_labels, is_dataframe, restore_container

__all__ = [
    "Dataset",
    "attach_sample_weight",
    "create_row_dataset",
    "create_sequence_dataset",
    "get_column_labels",
    "is_dataframe",
    "is_sequence_collection",
    "mask_features",
    "materialize_iterator",
    "restore_container",
]
