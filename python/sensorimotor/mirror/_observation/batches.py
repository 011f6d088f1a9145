"""Observation of whole sequences, whose scaled frames are NaN where they are occluded."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sensorimotor import _engine
from sensorimotor._engine import InputBatch, Map
from sensorimotor._utils.validation import FloatArray
from sensorimotor.mirror._observation.readout import ActionReadout
from sensorimotor.mirror._observation.recurrence import F5Recurrence

type OutputKind = Literal["bmus", "bmu_distances", "distances"]


def slice_sequences(batch: InputBatch) -> list[slice]:
    assert batch.sequence_offsets is not None
    return [slice(start, stop) for start, stop in pairwise(batch.sequence_offsets.tolist())]


def find_occluded(batch: InputBatch) -> NDArray[np.bool_]:
    return np.asarray(np.isnan(batch.values).all(axis=1))


def run_map(kind: OutputKind, native_map: Map, batch: InputBatch) -> NDArray[Any]:
    """Run inference on one thread. Each sequence starts anew at its first visible frame."""
    if batch.allow_missing and batch.sequence_offsets is not None:
        is_occluded = find_occluded(batch)
        starts = [steps.start + is_occluded[steps].argmin() for steps in slice_sequences(batch)]
        offsets = np.union1d(batch.sequence_offsets, np.array(starts, np.uintp))
        batch = batch._replace(sequence_offsets=offsets)
    return _engine.run_inference(kind, native_map, batch, 1)


def run_occluded_f5(
    kind: OutputKind, stsp: Map, recurrence: F5Recurrence, batch: InputBatch
) -> NDArray[Any]:
    """Return F5's BMUs or distances for a `batch` that has occluded frames."""
    stsp_bmus = np.ma.masked_array(run_map("bmus", stsp, batch), find_occluded(batch)).tolist()
    outputs: list[Any] = []
    for steps in slice_sequences(batch):
        recurrence.reset()
        for bmu, distances in map(recurrence.step, stsp_bmus[steps]):
            outputs.append(bmu if kind == "bmus" else distances)
    return np.array(outputs)


def sum_evidence(
    stsp: Map, readout: ActionReadout, batch: InputBatch
) -> list[tuple[FloatArray, int, int]]:
    """Return each sequence's total evidence, and its numbers of visible and novel frames."""
    is_visible, bmus = ~find_occluded(batch), run_map("bmus", stsp, batch)
    is_novel = is_visible & (run_map("bmu_distances", stsp, batch) > readout.novelty_threshold)
    return [
        (
            readout.evidence[bmus[steps][is_visible[steps]]].sum(axis=0),
            int(is_visible[steps].sum()),
            int(is_novel[steps].sum()),
        )
        for steps in slice_sequences(batch)
    ]
