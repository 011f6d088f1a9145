"""Detect an anomaly in a data stream that a threshold on the sample values would miss.

A piston rises slowly and falls fast. One cycle is reversed in time, so its values stay within
the normal range. Writes `anomaly.png` to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

from sensorimotor import MergeSOM

PERIOD = 40
ANOMALY_STEPS = range(10 * PERIOD, 11 * PERIOD)
rng = np.random.default_rng(0)


def simulate_piston(n_cycles: int) -> NDArray[np.float64]:
    """Return noisy piston positions, of shape (n_cycles * PERIOD, 1)."""
    cycle = np.interp(np.arange(PERIOD), [0, 0.8 * PERIOD, PERIOD], [-1, 1, -1])
    return np.tile(cycle, n_cycles)[:, None] + rng.normal(0, 0.01, (n_cycles * PERIOD, 1))


model = MergeSOM((10, 10), alpha=0.5, beta=0.5, random_state=0).fit(simulate_piston(100))
threshold = 1.5 * model.novelty(simulate_piston(50)).max()

series = simulate_piston(15)
series[ANOMALY_STEPS] = series[ANOMALY_STEPS][::-1]

stream = model.stream()
novelty_scores, alarm_steps = [], []
for step, sample in enumerate(series):
    stream.step(sample)
    assert stream.novelty is not None
    novelty_scores.append(stream.novelty)
    if stream.novelty > threshold:
        alarm_steps.append(step)
print(f"Anomaly from step {ANOMALY_STEPS[0]} to {ANOMALY_STEPS[-1]}. Alarms: {alarm_steps}")

figure, (series_axes, novelty_axes) = plt.subplots(
    2, sharex=True, figsize=(8, 3.5), layout="constrained"
)
series_axes.plot(series)
series_axes.axvspan(ANOMALY_STEPS[0], ANOMALY_STEPS[-1], color="0.85")
series_axes.set(ylabel="position")
novelty_axes.plot(novelty_scores)
novelty_axes.axhline(threshold, color="0.3", linestyle="--")
novelty_axes.set(xlabel="step", ylabel="novelty")
figure.savefig("anomaly.png")
