from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sensorimotor import load


def test_replayed_paths_are_distinct(corpus):
    unique_paths = np.unique(corpus[:20].replayed().fixations_deg, axis=0)
    assert len(unique_paths) == 2 * corpus.n_corners[:20].sum()


def test_replayed_matches_ground_truth(corpus, assert_matches_ground_truth):
    assert_matches_ground_truth(corpus[:20].replayed())


def test_split_sizes(corpus):
    assert [len(subset) for subset in corpus.split(0.7)] == [210, 90]


def test_split_is_disjoint(corpus):
    training, held_out = corpus.split(0.7)
    assert not set(training.sizes) & set(held_out.sizes)


def test_split_invalid_fraction(corpus):
    with pytest.raises(ValueError, match=r"training_share.*70"):
        corpus.split(70)


def test_corpus_save_load_round_trip(corpus, tmp_path):
    corpus.save(tmp_path / "corpus")
    loaded = load(tmp_path / "corpus")
    assert loaded.world == corpus.world
    for field in fields(corpus)[1:]:
        assert_array_equal(getattr(loaded, field.name), getattr(corpus, field.name), strict=True)


def test_corpus_loads_version_1(load_saved, assert_matches_ground_truth):
    corpus = load_saved("corpus")
    assert len(corpus) == 12
    assert_matches_ground_truth(corpus)
