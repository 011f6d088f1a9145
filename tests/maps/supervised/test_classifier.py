import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import cross_val_score

from sensorimotor import MergeSOMClassifier, load
from sensorimotor.maps._supervised import base


def generate_sawtooth_dataset(seed, n_sequences, noise_std=0.1):
    """Return rising and falling sawtooth waves, which differ only in the order of their values."""
    rng = np.random.default_rng(seed)
    labels = np.array(["rising", "falling"])[np.arange(n_sequences) % 2]
    sequences = []
    for label in labels:
        phase = (np.arange(rng.integers(30, 70)) / rng.uniform(8, 14) + rng.random()) % 1
        signal = phase if label == "rising" else 1 - phase
        noise = rng.normal(0, noise_std, (len(signal), 2))
        sequences.append(np.column_stack([signal, 0 * signal]) + noise)
    return sequences, labels


X, Y = generate_sawtooth_dataset(0, 20)


@pytest.fixture(scope="module")
def model():
    return MergeSOMClassifier(random_state=0, n_jobs=1).fit(X, Y)


@pytest.fixture(scope="module")
def noisy_problem():
    """A classifier, and test data that it sometimes misclassifies."""
    model = MergeSOMClassifier(random_state=0).fit(*generate_sawtooth_dataset(0, 200, 0.45))
    return model, *generate_sawtooth_dataset(1, 600, 0.45)


def test_score_distinguishes_temporal_order():
    model = MergeSOMClassifier(random_state=0).fit(*generate_sawtooth_dataset(0, 30))
    assert model.score(*generate_sawtooth_dataset(1, 100)) >= 0.97


def test_cross_val_score_supports_ragged_input():
    X, y = generate_sawtooth_dataset(2, 40)
    assert cross_val_score(MergeSOMClassifier(4, random_state=0), X, y, cv=2).min() > 0.8


def test_predict_proba_sums_to_one(noisy_problem):
    model, X, _ = noisy_problem
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_predict_proba_consistent_with_predict(noisy_problem):
    model, X, _ = noisy_problem
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_decision_function_consistent_with_predict(noisy_problem):
    model, X, _ = noisy_problem
    assert_array_equal(model.decision_function(X) > 0, model.predict(X) == model.classes_[1])


def test_predict_proba_calibrated(noisy_problem):
    model, X, y = noisy_problem
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.07)


def test_predict_proba_batch_invariance(model):
    individual = [model.predict_proba([sequence])[0] for sequence in X]
    assert_allclose(individual, model.predict_proba(X), atol=1e-9)


def test_fit_chunk_size_invariance(model, monkeypatch):
    expected = model.predict_proba(X)
    monkeypatch.setattr(base, "_CHUNK_STEPS", 100)
    chunked = MergeSOMClassifier(random_state=0, n_jobs=1).fit(X, Y)
    assert_allclose(chunked.predict_proba(X), expected, atol=1e-9)


def test_fit_n_jobs_invariance(model):
    threaded = MergeSOMClassifier(random_state=0, n_jobs=3).fit(X, Y)
    assert_allclose(threaded.predict_proba(X), model.predict_proba(X), atol=1e-9)


def test_fit_scale_invariance(model):
    scaled_X = [1024 * sequence for sequence in X]
    scaled = MergeSOMClassifier(random_state=0, n_jobs=1).fit(scaled_X, Y)
    assert_allclose(scaled.predict_proba(scaled_X), model.predict_proba(X), atol=1e-9)


def test_univariate_channel_axis_optional():
    X, y = np.random.default_rng(0).normal(size=(6, 12)), [0, 1] * 3
    without_axis = MergeSOMClassifier(2, random_state=0).fit(X, y)
    with_axis = MergeSOMClassifier(2, random_state=0).fit(X[..., None], y)
    assert_array_equal(without_axis.predict_proba(X), with_axis.predict_proba(list(X)))


@pytest.mark.parametrize(
    "X", [np.ones((2, 5, 2)), np.array([[0.1, 0], [-0.7, 1]])], ids=["constant", "two steps"]
)
def test_predict_proba_finite_on_degenerate_input(X):
    assert np.isfinite(MergeSOMClassifier().fit(X, [0, 1]).predict_proba(X)).all()


def test_unfitted_predict_raises():
    with pytest.raises(NotFittedError):
        MergeSOMClassifier().predict(X)


@pytest.mark.parametrize(
    ("method", "args", "message"),
    [
        ("fit", (X, Y[:5]), "y has 5 labels, but X has 20"),
        ("fit", (X, ["same"] * 20), "at least two classes"),
        ("fit", ([*X[:5], X[5] * np.nan], Y[:6]), "NaN at sequence 5"),
        ("fit", ([], []), "X is empty"),
        ("predict", ([X[0][:, :1]],), "1 features"),
        ("predict", (X[0],), r"pass \[X\] for one"),
    ],
)
def test_invalid_input_fails_atomically(method, args, message):
    model = MergeSOMClassifier(2, random_state=0).fit(X, Y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*args)
    assert_array_equal(model.predict_proba(X), expected, strict=True)


def test_load_rejects_window_size_mismatch(tmp_path):
    model = MergeSOMClassifier(2, random_state=0).fit(X, Y)
    view = model._views[1]
    model._views[1] = view._replace(window=view.window._replace(channels=[0], taps=99))
    model.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match=r"maps\[1\]: len\(channels\) \* taps is 99, expected"):
        load(tmp_path / "model.npz")


def generate_rare_class_dataset(seed, n_sequences):
    """Return noisy waves, of which about 6% have a shorter period and the label True."""
    rng = np.random.default_rng(seed)
    y = rng.random(n_sequences) < 0.06
    phase = np.arange(60) / np.where(y, 1.6, 2.2)[:, None] + rng.uniform(0, 7, (n_sequences, 1))
    return np.sin(phase) + rng.normal(0, 1.6, phase.shape), y


def test_predict_proba_beats_prior_with_rare_class():
    model = MergeSOMClassifier(4, random_state=0).fit(*generate_rare_class_dataset(0, 400))
    X, y = generate_rare_class_dataset(1, 600)
    assert log_loss(y, model.predict_proba(X)) < 0.8 * log_loss(y, np.full(len(y), y.mean()))


def test_class_weight_balanced_raises_rare_class_recall():
    X, y = generate_rare_class_dataset(1, 600)
    recalls = []
    for class_weight in None, "balanced":
        model = MergeSOMClassifier(4, class_weight=class_weight, random_state=0)
        recalls.append(recall_score(y, model.fit(*generate_rare_class_dataset(0, 400)).predict(X)))
    assert recalls[1] > recalls[0] + 0.1


def test_class_weight_dict_survives_save(tmp_path):
    model = MergeSOMClassifier(1, class_weight={0: 2.0, 1: 1.0}).fit(X, np.arange(20) % 2)
    model.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").class_weight == {0: 2.0, 1: 1.0}


def test_sample_weight_equals_repetition():
    counts = np.arange(20) % 3
    repeated_X = [X[index] for index in np.arange(20).repeat(counts)]
    repeated = MergeSOMClassifier(2, random_state=0).fit(repeated_X, Y.repeat(counts))
    weighted = MergeSOMClassifier(2, random_state=0).fit(X, Y, sample_weight=counts)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-7)


def test_predict_proba_uncertain_on_duplicated_noise():
    noise = np.random.default_rng(0).normal(size=(130, 40))
    model = MergeSOMClassifier(4, random_state=0).fit(np.tile(noise[:30], (3, 1)), [0, 1] * 45)
    assert model.predict_proba(noise[30:]).max(axis=1).mean() < 0.75


@pytest.mark.parametrize("seed", range(2))
def test_fit_finds_one_informative_channel(seed):
    rng, y = np.random.default_rng(seed), np.arange(120) % 2
    X = rng.normal(0, 0.5, (120, 50, 40))
    X[..., 31] += np.sin(np.arange(50) / (2 + y[:, None]) + rng.uniform(0, 7, (120, 1)))
    assert MergeSOMClassifier(4, random_state=seed).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9


def test_fit_keeps_channel_with_large_offset():
    X_test, y_test = generate_sawtooth_dataset(1, 100)
    train, test = ([sequence + 1e13 for sequence in part] for part in (X, X_test))
    assert MergeSOMClassifier(random_state=0).fit(train, Y).score(test, y_test) >= 0.97


def test_nan_padding_equals_ragged_input(model):
    padded = np.full((len(X), 70, 2), np.nan)
    for row, sequence in zip(padded, X, strict=True):
        row[: len(sequence)] = sequence
    padded_model = MergeSOMClassifier(random_state=0).fit(padded, Y)
    assert_array_equal(padded_model.predict_proba(padded), model.predict_proba(X))


@pytest.mark.parametrize("X", [np.ones((2, 1, 30)), [np.ones((1, 30))] * 2], ids=["array", "list"])
def test_fit_rejects_channels_first(X):
    with pytest.raises(ValueError, match="transpose"):
        MergeSOMClassifier().fit(X, [0, 1])


def test_fit_warns_of_probable_channels_first():
    with pytest.warns(UserWarning, match="50 channels of only 3 steps.*transpose"):
        MergeSOMClassifier(1).fit(np.random.default_rng(0).random((2, 3, 50)), [0, 1])


def test_predict_rejects_transposed_input(model):
    with pytest.raises(ValueError, match="transpose"):
        model.predict(np.ones((4, 2, 30)))


def test_predict_rejects_single_univariate_sequence():
    model = MergeSOMClassifier(1).fit([sequence[:, :1] for sequence in X], Y)
    with pytest.raises(ValueError, match=r"\[X\] for one sequence"):
        model.predict(X[0][:, :1])


def test_transform_features_determine_logits(model):
    logits = model.transform(X) @ model.coef_.T + model.intercept_
    assert_allclose(logits[:, 1] - logits[:, 0], model.decision_function(X))


def test_fit_does_not_store_all_features(monkeypatch):
    monkeypatch.setattr(base, "_MAX_VALIDATION_CASES", 200)
    monkeypatch.setattr(base, "_CHUNK_STEPS", 16384)
    X = np.random.default_rng(0).normal(size=(8000, 4))
    tracemalloc.start()
    model = MergeSOMClassifier(2, random_state=0).fit(X, X[:, 0] > 0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < len(X) * model.coef_.shape[1] * 4 / 2


def test_fit_finds_position_of_pattern():
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    X = rng.normal(0, 0.3, (160, 400))
    for sequence, center in zip(X, 150 + 60 * y + rng.integers(20, size=160), strict=True):
        sequence[center : center + 4] += [2, -2, 2, -2]
    assert MergeSOMClassifier(1, random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


def test_predict_generalizes_to_other_lengths():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    phase = np.arange(300) / (2 + y[:, None]) + rng.uniform(0, 7, (60, 1))
    X = np.sin(phase) + rng.normal(0, 0.3, phase.shape)
    model = MergeSOMClassifier(random_state=0).fit(X[:30, :100], y[:30])
    assert model.score(X[30:], y[30:]) == model.score(X[30:, :50], y[30:]) == 1


def test_save_load_round_trip(model, tmp_path):
    model.save(tmp_path / "model.npz")
    assert_array_equal(load(tmp_path / "model.npz").predict_proba(X), model.predict_proba(X))
