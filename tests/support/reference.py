"""A float64 NumPy reference implementation that shares no code with the package.

The notation is that of the equations: sample `x`, context `q`, codebook `w`, context weights `c`
and neighborhood function `h`.
"""

from itertools import cycle, islice

import numpy as np


def compute_positions(shape, topology="rectangular"):
    row, col = np.indices(shape).reshape(2, -1).astype(float)
    if topology == "hexagonal":
        return np.column_stack([row * np.sqrt(3) / 2, col + row % 2 / 2])
    return np.column_stack([row, col])


def compute_squared_lattice_distances(shape, topology="rectangular", periodic=False):
    positions = compute_positions(shape, topology)
    offsets = np.abs(positions[:, None] - positions)
    if periodic:
        period = np.array(shape) * (np.sqrt(3) / 2 if topology == "hexagonal" else 1, 1)
        offsets = np.minimum(offsets, period - offsets)
    return (offsets**2).sum(axis=-1).round(9)


def compute_adjacency(shape, topology="rectangular", periodic=False):
    squared_distances = compute_squared_lattice_distances(shape, topology, periodic)
    return (squared_distances > 0) & (squared_distances <= (1 if topology == "hexagonal" else 2))


def compute_neighborhood(squared_distances, sigma, neighborhood="gaussian"):
    if neighborhood == "gaussian":
        return np.exp(-squared_distances / sigma**2)
    return 1.0 * (squared_distances <= sigma**2)


def build_schedule(endpoints, total_steps, schedule="linear"):
    """Return a function from the step index to the scheduled value."""
    n_stages = min(total_steps, 256)
    values = (np.linspace if schedule == "linear" else np.geomspace)(*endpoints, n_stages)
    return lambda step: (
        values[step * n_stages // total_steps] if step < total_steps else endpoints[1]
    )


def compute_context(w, c, bmu, beta):
    return np.zeros(w.shape[1]) if bmu is None else (1 - beta) * w[bmu] + beta * c[bmu]


def compute_context_scale(position, beta, initial_context="zero"):
    """Return the factor on the context term and on the context update at `position`."""
    if initial_context == "zero":
        return 1.0
    ramp_length = next((t for t in range(1, 16) if beta**t < 1 / 120), 16)
    return min(position / ramp_length, 1) ** 2


def compute_distances(x, q, w, c, alpha, context_scale=1.0):
    context_term = context_scale * ((q - c) ** 2).sum(axis=1)
    return (1 - alpha) * np.nansum((x - w) ** 2, axis=1) + alpha * context_term


def update_weights(w, c, x, q, step_sizes, context_scale=1.0):
    w += step_sizes[:, None] * np.nan_to_num(x - w)
    c += context_scale * step_sizes[:, None] * (q - c)


def fit_online(sequences, init, *, shape, learning_rate, sigma, epochs=1, alpha=0.0, beta=0.0,
               schedule="linear", neighborhood="gaussian", total_steps=None,
               initial_context="zero", **lattice):  # fmt: skip
    """Return `(w, c)` after online training on `sequences` in order."""
    w = np.array(init, dtype=float)
    c = np.zeros_like(w) if initial_context == "zero" else w.copy()
    squared_distances = compute_squared_lattice_distances(shape, **lattice)
    total_steps = total_steps or epochs * sum(map(len, sequences))
    get_rate = build_schedule(learning_rate, total_steps, schedule)
    get_sigma = build_schedule(sigma, total_steps, schedule)
    step = 0
    for sequence in list(sequences) * epochs:
        bmu = None
        for position, x in enumerate(np.asarray(sequence, dtype=float)):
            q = compute_context(w, c, bmu, beta)
            scale = compute_context_scale(position, beta, initial_context)
            bmu = compute_distances(x, q, w, c, alpha, scale).argmin()
            h = compute_neighborhood(squared_distances[bmu], get_sigma(step), neighborhood)
            update_weights(w, c, x, q, get_rate(step) * h, scale)
            step += 1
    return w, c


def transform(sequence, w, c=None, alpha=0.0, beta=0.0, initial_context="zero"):
    """Return the squared distances, of shape `(n_steps, n_units)`."""
    w = np.asarray(w, dtype=float)
    c = np.zeros_like(w) if c is None else np.asarray(c, dtype=float)
    distances, bmu = [], None
    for position, x in enumerate(np.asarray(sequence, dtype=float)):
        q = compute_context(w, c, bmu, beta)
        scale = compute_context_scale(position, beta, initial_context)
        distances.append(compute_distances(x, q, w, c, alpha, scale))
        bmu = distances[-1].argmin()
    return np.array(distances)


def fit_batch(X, init, sample_weight, *, shape, sigma, epochs, schedule="linear",
              neighborhood="gaussian", **lattice):  # fmt: skip
    """Return `w` after `epochs` epochs of the batch rule."""
    w = np.array(init, dtype=float)
    squared_distances = compute_squared_lattice_distances(shape, **lattice)
    get_sigma = build_schedule(sigma, epochs, schedule)
    for epoch in range(epochs):
        bmus = transform(X, w).argmin(axis=1)
        h = compute_neighborhood(squared_distances[:, bmus], get_sigma(epoch), neighborhood)
        h = h * sample_weight
        weight_sums = h @ ~np.isnan(X)
        np.divide(h @ np.nan_to_num(X), weight_sums, out=w, where=weight_sums > 1e-200)
    return w


def run_merge_stage(sequences, w, c, *, shape, alpha, beta, initial_context, sigma, **lattice):
    """Return a Merge SOM's `(w, c)` after one stage of the batch rule."""
    bmus, contexts, scales = [], [], []
    for sequence in sequences:
        path = transform(sequence, w, c, alpha, beta, initial_context).argmin(axis=1)
        bmus += list(path)
        contexts += [compute_context(w, c, bmu, beta) for bmu in [None, *path[:-1]]]
        scales += [compute_context_scale(t, beta, initial_context) for t in range(len(path))]
    h = compute_neighborhood(compute_squared_lattice_distances(shape, **lattice)[:, bmus], sigma)
    X = np.concatenate(sequences)
    w = h @ np.nan_to_num(X) / (h @ ~np.isnan(X))
    return w, (h * scales) @ contexts / (h @ scales)[:, None]


def fit_mirror(motor, pairs, w, *, shape, alpha, beta, kappa, learning_rate, sigma, steps):
    """Return the visual `(w, c)` after phase B.

    `motor` is F5's `(w, c, alpha, beta)`. Each pair is a movement and STSp's outputs for it.
    """
    motor_w, motor_c, motor_alpha, motor_beta = motor
    w, c = w.copy(), np.zeros_like(w)
    squared_distances = compute_squared_lattice_distances(shape)
    get_rate, get_sigma = build_schedule(learning_rate, steps), build_schedule(sigma, steps)
    samples = [(t == 0, x, y) for pair in pairs for t, (x, y) in enumerate(zip(*pair, strict=True))]
    bmu = None
    for step, (is_first, x, y) in enumerate(islice(cycle(samples), steps)):
        bmu = None if is_first else bmu
        motor_q = compute_context(motor_w, motor_c, bmu, motor_beta)
        visual_q = compute_context(w, c, bmu, beta)
        motor_distances = compute_distances(x, motor_q, motor_w, motor_c, motor_alpha)
        visual_distances = compute_distances(y, visual_q, w, c, alpha)
        bmu = (kappa * motor_distances + (1 - kappa) * visual_distances).argmin()
        h = compute_neighborhood(squared_distances[bmu], get_sigma(step))
        update_weights(w, c, y, visual_q, get_rate(step) * h)
    return w, c
