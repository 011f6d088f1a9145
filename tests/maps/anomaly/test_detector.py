import pickle
import tracemalloc
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sensorimotor import SOMAnomalyDetector, load
from sensorimotor.maps.anomaly import _scoring, _training

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"
PERIOD = 40
FAULT = slice(1000, 1120)


def generate_series(seed, n_steps=2000):
    """Return two coupled periodic channels and an independent one, with noise."""
    phase = 2 * np.pi * np.arange(n_steps) / PERIOD
    channels = [np.sin(phase), 5 + 2 * np.sin(phase + 0.3), np.sin(phase / np.e)]
    return np.column_stack(channels) + np.random.default_rng(seed).normal(0, 0.05, (n_steps, 3))


def inject_fault(kind, series):
    """Return a copy of `series` with a fault in channel 2 that starts at `FAULT.start`."""
    series = series.copy()
    channel, noise = series[:, 2], np.random.default_rng(0).normal(0, 0.05, 120)
    match kind:
        case "spike":
            channel[FAULT.start] += 1.5
        case "level shift":
            channel[FAULT] += 0.8
        case "frozen":
            channel[FAULT] = channel[FAULT.start]
        case "missed cycle":
            channel[FAULT] = noise
        case "changed rhythm":
            channel[FAULT] = np.sin(np.arange(120) / 9) + noise
        case "noise":
            channel[FAULT] += 6 * noise
    return series


def drop_values(series, fraction):
    return np.where(np.random.default_rng(5).random(series.shape) < fraction, np.nan, series)


TRAIN, HEALTHY = generate_series(0, 4000), generate_series(1)
SPIKED = inject_fault("spike", HEALTHY)
FAULT_KINDS = ["spike", "level shift", "frozen", "missed cycle", "changed rhythm", "noise"]


@pytest.fixture(scope="module")
def detector():
    return SOMAnomalyDetector(random_state=0).fit(TRAIN)


@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_find_events_locates_fault_and_channel(detector, kind):
    [event] = detector.find_events(inject_fault(kind, HEALTHY))
    assert FAULT.start - 5 <= event.peak < FAULT.stop + 5
    assert event.channels == (2,)


@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_stream_alarms_during_fault(detector, kind):
    stream = detector.stream()
    decisions = np.array([stream.step(x) for x in inject_fault(kind, HEALTHY)])
    assert FAULT.start <= (decisions < 0).argmax() < FAULT.start + PERIOD


@pytest.mark.parametrize(
    ("relation", "n_channels"), [(np.negative, 4), (np.square, 2)], ids=["linear", "nonlinear"]
)
def test_find_events_detects_broken_relation(relation, n_channels):
    rng = np.random.default_rng(0)
    series = rng.uniform(-1, 1, (6000, n_channels))
    series[:, 1] = relation(series[:, 0]) + rng.normal(0, 0.02, 6000)
    # A permutation leaves the channel's own distribution unchanged.
    rng.shuffle(series[5000:5100, 1])
    [event] = SOMAnomalyDetector(random_state=0).fit(series[:4000]).find_events(series[4000:])
    assert 1000 <= event.peak < 1100
    assert set(event.channels) <= {0, 1}


def test_find_events_blames_only_faulty_coupled_channel(detector):
    series = HEALTHY.copy()
    series[FAULT, 0] += 2
    assert [event.channels for event in detector.find_events(series)] == [(0,)]


def test_find_events_names_columns():
    columns = ["a", "b", "c"]
    model = SOMAnomalyDetector(random_state=0).fit(pd.DataFrame(TRAIN, columns=columns))
    assert model.find_events(pd.DataFrame(SPIKED, columns=columns))[0].channels == ("c",)


def test_predict_no_false_alarm_on_healthy_data(detector):
    assert_array_equal(detector.predict(generate_series(2, 20_000)), 1)


def test_predict_consistent_with_scores(detector):
    decisions = detector.decision_function(SPIKED)
    assert_array_equal(decisions, detector.score_samples(SPIKED) - detector.offset_)
    assert_array_equal(detector.predict(SPIKED), np.where(decisions < 0, -1, 1))


def test_contamination_sets_alarm_rate():
    # Noise cannot be memorized, so the training and held-out scores have one distribution.
    train, test = np.random.default_rng(0).normal(size=(2, 30_000, 1))
    model = SOMAnomalyDetector(contamination=0.2, random_state=0).fit(train)
    assert 0.02 < (model.predict(test) < 0).mean() < 0.25


def test_fit_tolerates_training_anomaly():
    train = TRAIN.copy()
    train[700, 2] = 1e4
    [event] = SOMAnomalyDetector(random_state=0).fit(train).find_events(SPIKED)
    assert event.peak == pytest.approx(FAULT.start, abs=4)


def test_fit_window_matches_long_period():
    series = np.sin(2 * np.pi * np.arange(4000) / 300)[:, None]
    assert SOMAnomalyDetector().fit(series).window_[0] == pytest.approx(300, abs=3)


def test_fit_affine_invariance(detector):
    model = SOMAnomalyDetector(random_state=0).fit(1e9 + 64 * TRAIN)
    assert_allclose(
        model.score_samples(1e9 + 64 * SPIKED), detector.score_samples(SPIKED), atol=0.05
    )


def test_fit_samples_long_series(monkeypatch):
    monkeypatch.setattr(_training, "_MAX_TRAINING_STEPS", 4000)
    monkeypatch.setattr(_training, "_SEGMENT_LENGTH", 1000)
    model = SOMAnomalyDetector(random_state=0).fit(generate_series(0, 50_000))
    assert [event.channels for event in model.find_events(SPIKED)] == [(2,)]


def test_constant_channel_flags_only_change():
    series = np.full((1000, 1), 7.0)
    model = SOMAnomalyDetector(random_state=0).fit(series[:200])
    series[900] = 8
    assert [event.peak for event in model.find_events(series)] == [900]


@pytest.mark.parametrize("is_training_complete", [True, False])
def test_gaps_raise_no_alarm(detector, is_training_complete):
    if not is_training_complete:
        detector = SOMAnomalyDetector(random_state=0).fit(drop_values(TRAIN, 0.05))
    series = drop_values(inject_fault("level shift", HEALTHY), 0.05)
    series[300:600], series[1500:1800, 0] = np.nan, np.nan
    [event] = detector.find_events(series)
    assert FAULT.start <= event.peak < FAULT.stop


def test_list_of_series_scored_independently():
    model = SOMAnomalyDetector(random_state=0).fit([TRAIN[:1500], TRAIN[1510:]])
    first, second = model.score_samples([HEALTHY[:333], SPIKED])
    assert_array_equal(first, model.score_samples(HEALTHY[:333]))
    assert_array_equal(second, model.score_samples(SPIKED))


def test_score_samples_chunk_size_invariance(detector, monkeypatch):
    series = inject_fault("frozen", SPIKED)
    expected = detector.score_samples(series)
    monkeypatch.setattr(_scoring, "_CHUNK_SCORES", 1)
    assert_allclose(detector.score_samples(series), expected, atol=1e-4)


def test_score_samples_look_ahead_bounded_by_window(detector):
    n_final = FAULT.start - detector.window_.max()
    truncated = detector.score_samples(SPIKED[: FAULT.start])
    assert_array_equal(truncated[:n_final], detector.score_samples(SPIKED)[:n_final])


def test_score_samples_memory_independent_of_window():
    series, peaks = np.random.default_rng(0).normal(size=(100_000, 1)), []
    for window in 16, 2048:
        model = SOMAnomalyDetector(window, random_state=0).fit(series[:10_000])
        tracemalloc.start()
        model.score_samples(series)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_stream_equals_scores_without_look_ahead(detector):
    series, stream = drop_values(SPIKED, 0.1), detector.stream()
    causal = SOMAnomalyDetector(look_ahead=False, random_state=0).fit(TRAIN)
    assert_allclose([stream.step(x) for x in series], causal.decision_function(series), atol=1e-4)


def test_stream_aligns_labeled_samples():
    model = SOMAnomalyDetector(random_state=0).fit(pd.DataFrame(TRAIN, columns=["a", "b", "c"]))
    stream, expected = model.stream(), model.stream()
    decisions = [stream.step({"c": c, "a": a, "b": b}) for a, b, c in HEALTHY[:50]]
    assert decisions == [expected.step(x) for x in HEALTHY[:50]]


def test_stream_channel_scores_identify_fault(detector):
    stream = detector.stream()
    for x in SPIKED[: FAULT.start + 1]:
        stream.step(x)
    assert stream.channel_scores.argmin() == 2


@pytest.mark.parametrize("method", ["save", "pickle"])
def test_stream_resumes_bitwise_identically(detector, method, tmp_path):
    series, stream = inject_fault("frozen", HEALTHY), detector.stream()
    for x in series[:1011]:
        stream.step(x)
    stream.save(tmp_path / "stream")
    resumed = load(tmp_path / "stream") if method == "save" else pickle.loads(pickle.dumps(stream))
    assert [resumed.step(x) for x in series[1011:]] == [stream.step(x) for x in series[1011:]]


@pytest.mark.parametrize("sample", [[0, np.inf, 0], [0, 0], [[0, 0, 0]]])
def test_stream_invalid_sample_changes_nothing(detector, sample):
    stream, expected = detector.stream(), detector.stream()
    with pytest.raises(ValueError, match="x must be"):
        stream.step(sample)
    assert [stream.step(x) for x in HEALTHY[:200]] == [expected.step(x) for x in HEALTHY[:200]]


def test_save_load_round_trip(detector, tmp_path):
    detector.save(tmp_path / "detector")
    loaded = load(tmp_path / "detector")
    assert_array_equal(loaded.decision_function(SPIKED), detector.decision_function(SPIKED))


def test_load_version_2_stream_outputs():
    stream = load(SAVED_DIRECTORY / "anomaly_stream_v2.npz")
    decisions = [stream.step([x, -x]) for x in (0.0, 0.5, 3.0)]
    assert_allclose(decisions, [5.73043, 4.54454, -22.45049], rtol=1e-4)


def test_load_version_2_detector_outputs():
    detector = load(SAVED_DIRECTORY / "anomaly_detector_v2.npz")
    decisions = detector.decision_function(np.sin(np.arange(60) / 3)[:, None] * [1, -1])
    assert_allclose(decisions[[10, 30]], [-0.07328, -0.06872], rtol=1e-4)


def test_pipeline_is_outlier_detector():
    pipeline = make_pipeline(StandardScaler(), SOMAnomalyDetector(random_state=0)).fit(TRAIN)
    assert is_outlier_detector(pipeline)
    assert pipeline.predict(SPIKED)[FAULT.start] == -1


def test_plot_shades_responsible_channel(detector):
    figure = detector.plot(SPIKED)
    assert [len(ax.collections[0].get_paths()) for ax in figure.axes] == [0, 0, 1, 1]
    plt.close(figure)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, TRAIN[:5], "needs 8 training steps"),
        ({"window": 2000}, TRAIN, "needs 8000 training steps"),
        ({"window": 4}, TRAIN, "window must be at least 8"),
        ({"margin": 0}, TRAIN, "margin must be positive"),
        ({"contamination": 0.9}, TRAIN, "contamination must be"),
        ({}, TRAIN[:, 0], "Reshape your data"),
        ({}, TRAIN * [1, np.nan, 1], "observed value in feature 1"),
        ({}, TRAIN + np.array([0, 0, np.inf]), "infinity at .*feature 2"),
    ],
)
def test_fit_invalid_input_error(params, X, message):
    with pytest.raises(ValueError, match=message):
        SOMAnomalyDetector(**params).fit(X)


def test_fit_warns_of_short_series():
    with pytest.warns(UserWarning, match="too short"):
        SOMAnomalyDetector().fit(TRAIN[:20])


def test_unfitted_stream_raises():
    with pytest.raises(NotFittedError):
        SOMAnomalyDetector().stream()
