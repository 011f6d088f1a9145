"""Test `MirrorSystem` on simulated grasps: time order, image changes, unknown input and speed.

Each seed trains on 10 movements per action and tests on 10 others. The baseline is the labeled
nearest neighbor of the last frame, with the model's preprocessing and blends.

Usage: python benches/mirror_icub.py [SEED ...]
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from sensorimotor.mirror import RECIPES, GraspData, MirrorSystem, record_grasps
from sensorimotor.mirror._baselines import Baselines
from sensorimotor.mirror.measures import compute_accuracy, predict_views
from sensorimotor.mirror.recipes import NO_CONTEXT_CHANGES

RECIPE = RECIPES["default"]


def fit_system(data: GraspData, seed: int, recipe=RECIPE) -> MirrorSystem:
    system = MirrorSystem(recipe, progress=False, random_state=seed).fit(data.motor, data.visual)
    return system.label_units(data.motor, data.grasps)


def transform_images(data: GraspData, transform: Callable) -> GraspData:
    return replace(data, visual=list(map(transform, data.visual)))


def add_releases(data: GraspData) -> GraspData:
    """Append each movement reversed in time, as a class of its own."""
    return GraspData(
        data.motor + [joints[::-1] for joints in data.motor],
        data.visual + [views[:, ::-1] for views in data.visual],
        [*data.grasps, *(f"release {grasp}" for grasp in data.grasps)],
        data.views,
    )


def compute_unknown_fraction(system: MirrorSystem, data: GraspData) -> float:
    return float(np.mean([action is None for action in predict_views(system, data)]))


def measure_step_us(system: MirrorSystem, data: GraspData) -> float:
    """Return the median time of `step` followed by `action`."""
    stream, times_ns = system.stream(), []
    for frames in np.concatenate(data.visual):
        stream.reset()
        for frame in frames:
            start_ns = time.perf_counter_ns()
            stream.step(frame)
            _ = stream.action
            times_ns.append(time.perf_counter_ns() - start_ns)
    return float(np.median(times_ns)) / 1e3


def measure_seed(seed: int) -> Iterator[tuple[str, float, float]]:
    """Yield the name of each task, the model's result and the baseline's."""
    rng = np.random.default_rng(seed)
    train, test = record_grasps(20, random_state=seed).halves()
    system, baselines = fit_system(train, seed), Baselines(train, RECIPE, seed)

    def lose_keypoints(views):
        return np.where((rng.random(views[..., ::2].shape) < 0.2).repeat(2, -1), np.nan, views)

    transforms = {
        "unchanged": lambda views: views,
        "shifted by 50 px": lambda views: views + 50,
        "scaled by 20%": lambda views: views * rng.choice([0.8, 1.2]),
        "20% of keypoints lost": lose_keypoints,
        "jitter of 1 px": lambda views: rng.normal(views, 1),
        "jitter of 2 px": lambda views: rng.normal(views, 2),
    }
    for name, transform in transforms.items():
        data = transform_images(test, transform)
        yield (
            f"accuracy, {name}",
            compute_accuracy(system, data),
            baselines.score_nearest_frame(data),
        )

    six_train, six_test = add_releases(train), add_releases(test)
    baseline = Baselines(six_train, RECIPE, seed).score_nearest_frame(six_test)
    for name, recipe in ("", RECIPE), (", no context", RECIPE.changed(**NO_CONTEXT_CHANGES)):
        accuracy = compute_accuracy(fit_system(six_train, seed, recipe), six_test)
        yield f"accuracy, grasp or release{name}", accuracy, baseline

    expected = np.repeat(test.motor, len(test.views), axis=0)
    errors = system.imitate(np.concatenate(test.visual)) - expected
    nearest = [baselines.find_nearest_movements(test, (step + 1) / 16) for step in range(16)]
    copied = np.array(train.motor)[np.transpose(nearest), np.arange(16)]
    baseline_errors = copied - np.tile(test.motor, (len(test.views), 1, 1))
    yield "imitation, degrees RMS", *(np.sqrt(np.mean(e**2)) for e in (errors, baseline_errors))

    noise = transform_images(test, lambda views: rng.uniform(views.min(), views.max(), views.shape))
    yield "None, noise", compute_unknown_fraction(system, noise), 0
    for grasp in train.kinds:
        partial_system = fit_system(train.select(np.flatnonzero(train.grasps != grasp)), seed)
        untrained = test.select(np.flatnonzero(test.grasps == grasp))
        yield f"None, {grasp} untrained", compute_unknown_fraction(partial_system, untrained), 0

    yield "stream step, microseconds", measure_step_us(system, test), np.nan
    incomplete = transform_images(test, lose_keypoints)
    yield "the same, 20% of keypoints lost", measure_step_us(system, incomplete), np.nan


def main() -> None:
    results = defaultdict(list)
    with threadpool_limits(1):
        for seed in map(int, sys.argv[1:]) if sys.argv[1:] else range(10):
            for task, *values in measure_seed(seed):
                results[task].append(values)
    print(f"{'':40}{'mean':>8}{'min':>8}{'max':>8}{'baseline':>10}")
    for task, values in results.items():
        model, baseline = np.transpose(values)
        cells = "".join(f"{value:8.3f}" for value in (model.mean(), model.min(), model.max()))
        print(f"{task:40}{cells}{baseline.mean():10.3f}".removesuffix("nan"))


if __name__ == "__main__":
    main()
