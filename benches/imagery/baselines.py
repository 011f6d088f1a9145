"""Compare memories for scan paths: the library's, a Merge SOM, templates and corner counting.

    python benches/imagery/baselines.py [--split tuning] [--seeds 1 2 3]

Each learns three wobbly scan paths per shape. No picture is rendered. A baseline's rejection
threshold is the best one for the test paths themselves, which favors it.
"""

import argparse

import numpy as np
from shape_catalog import TAUGHT, UNTAUGHT, place_outline
from skimage.measure import approximate_polygon
from threadpoolctl import threadpool_limits

from sensorimotor import MergeSOM
from sensorimotor.imagery.memory import paths
from sensorimotor.imagery.memory.shape_memory import LearnedShape, match_shapes

WOBBLE = 0.02


def sample_path(vertices, rng):
    return paths.plan_scan_path(place_outline(vertices, rng, 100, 0, WOBBLE).conj())


def fit_templates(examples):
    exemplars = paths.normalize(np.array(examples))
    return lambda path: 1 - paths.align_paths(exemplars, path)[1].max()


def encode_turns(path):
    """Return two rounds of the turns across 4 and 16 saccades, which rotation does not change."""
    turns = [np.angle((np.roll(path, -n) - path) / (path - np.roll(path, n))) for n in (2, 8)]
    return np.tile(np.column_stack(turns), (2, 1))


def fit_merge_som(examples):
    som = MergeSOM((10, 10), alpha=0.5, beta=0.7, random_state=0)
    som.fit([encode_turns(path) for path in examples])
    return lambda path: np.mean(som.novelty([encode_turns(path)])[0][paths.N_FIXATIONS :])


def count_corners(path):
    rolled = np.roll(path, -np.abs(path - path.mean()).argmax())
    closed = np.append(rolled, rolled[0])
    return len(approximate_polygon(np.column_stack([closed.real, closed.imag]), 5)) - 1


def fit_corner_count(examples):
    expected = np.median([count_corners(path) for path in examples])
    return lambda path: abs(count_corners(path) - expected)


def score_baseline(fit, examples, taught, untaught):
    """Return the fractions named and rejected, at the threshold that maximizes their sum."""
    models = [fit(shape_paths) for shape_paths in examples.values()]
    errors = np.array([[model(path) for model in models] for _, path in taught])
    is_right = np.array(list(examples))[errors.argmin(axis=1)] == [name for name, _ in taught]
    untaught_errors = np.array([min(model(path) for model in models) for path in untaught])
    scores = [
        (np.mean(is_right & (errors.min(axis=1) <= limit)), np.mean(untaught_errors > limit))
        for limit in errors.min(axis=1)
    ]
    return max(scores, key=sum)


def score_library(examples, taught, untaught):
    shapes = [LearnedShape.learn(name, shape_paths) for name, shape_paths in examples.items()]

    def identify(path):
        return next((m.shape.name for m in match_shapes(shapes, path, 1) if m.error <= 1), None)

    named = np.mean([identify(path) == name for name, path in taught])
    return named, np.mean([identify(path) is None for path in untaught])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=TAUGHT, default="test")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    shapes = TAUGHT[arguments.split]
    baselines = {"templates": fit_templates, "MergeSOM": fit_merge_som, "corners": fit_corner_count}
    scores = {name: [] for name in ("library", *baselines)}
    for seed in arguments.seeds:
        rng = np.random.default_rng(seed)
        examples = {name: [sample_path(shapes[name], rng) for _ in range(3)] for name in shapes}
        taught = [(name, sample_path(shapes[name], rng)) for name in shapes for _ in range(8)]
        untaught = [
            sample_path(v, rng) for v in UNTAUGHT[arguments.split].values() for _ in range(4)
        ]
        scores["library"].append(score_library(examples, taught, untaught))
        for name, fit in baselines.items():
            scores[name].append(score_baseline(fit, examples, taught, untaught))
    for name, values in scores.items():
        cells = [f"{v.mean():.1%} ({v.min():.1%}-{v.max():.1%})" for v in np.transpose(values)]
        print(f"{name}: named {cells[0]}, rejected {cells[1]}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
