import numpy as np
import pytest

from sensorimotor.mirror import GraspData


def make_indexed_data(grasps):
    """Return movements of 2 to 4 steps, in which every value is the movement's index."""
    motor = [np.full((2 + index % 3, 1), index) for index in range(len(grasps))]
    return GraspData(motor, [np.array([sequence] * 2) for sequence in motor], grasps, ("0", "90"))


@pytest.fixture(scope="module")
def split():
    return make_indexed_data(["a"] * 20 + ["b"] * 31 + ["c"]).split(0.3, random_state=0)


def test_split_sizes(split):
    assert tuple(map(len, split)) == (36, 16)


def test_split_is_stratified(split):
    _, test = split
    assert np.unique(test.grasps, return_counts=True)[1].tolist() in ([6, 10], [7, 9])


def test_split_is_partition(split):
    train, test = split
    assert sorted(sequence[0, 0] for sequence in train.motor + test.motor) == list(range(52))


def test_split_rejects_singleton_classes():
    with pytest.raises(ValueError, match=r"held_out=0\.3 gives an empty test set for 2 movements"):
        make_indexed_data(["a", "b"]).split()


def test_shuffled_permutes_visual():
    source_indices = [views[0, 0, 0] for views in make_indexed_data(["a"] * 30).shuffled(0).visual]
    assert source_indices != sorted(source_indices) == list(range(30))


def test_shuffled_resamples_to_motor_length():
    data = make_indexed_data(["a"] * 30)
    assert [views.shape[1] for views in data.shuffled(0).visual] == list(map(len, data.motor))


def create_subject_data(grasps, subjects):
    movements = [np.zeros((1, 1))] * len(grasps)
    return GraspData(movements, movements, list(grasps), ("0",), list(subjects))


@pytest.mark.parametrize("seed", range(3))
def test_split_holds_out_whole_subjects(seed):
    train, test = create_subject_data("ab" * 10, "0123456789" * 2).split(0.3, seed)
    assert (len(set(test.subjects)), set(train.subjects) & set(test.subjects)) == (3, set())


@pytest.mark.parametrize("seed", range(3))
def test_split_subjects_keeps_every_class(seed):
    train, _ = create_subject_data("aaab", "0122").split(0.9, seed)
    assert train.kinds == ["a", "b"]


def test_split_inseparable_subjects_raises():
    with pytest.raises(ValueError, match="no subject can be held out"):
        create_subject_data("aabb", "0011").split()
