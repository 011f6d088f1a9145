"""Measure shape learning and picture reading on generated pictures.

    python benches/imagery/shapes.py [--split tuning] [--seeds 1 2 3] [--failures DIRECTORY]

The thresholds were set on the tuning split. The test split has other shapes, styles and photos.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import picture_styles as styles
from shape_catalog import BUILT_IN, TAUGHT, UNTAUGHT, place_outline
from threadpoolctl import threadpool_limits

from sensorimotor import load

MODEL_PATH = Path(__file__).parents[2] / "tests/saved/imagery-upright.npz"
CENTER = styles.SIZE_PX / 2 * (1 + 1j)
WOBBLE = 0.02


def sample_points(vertices, rng, wobble):
    center = CENTER + rng.uniform(-15, 15, 2) @ [1, 1j]
    return place_outline(vertices, rng, rng.uniform(70, 135), center, wobble)


def draw_example(vertices, rng):
    """Return a filled or outlined picture with rotation, wobble and pixel noise."""
    draw = (styles.draw_plain, styles.draw_pen)[rng.integers(2)]
    return styles.to_picture(draw(sample_points(vertices, rng, WOBBLE), rng), rng, 8)


def generate_taught(split, rng, count):
    for name, vertices in TAUGHT[split].items():
        for _ in range(2 * count):
            yield name, draw_example(vertices, rng), [name]


def generate_untaught(split, rng, count):
    for name, vertices in UNTAUGHT[split].items():
        for _ in range(count):
            yield name, draw_example(vertices, rng), []


def generate_difficult(split, rng, count):
    shapes = BUILT_IN | TAUGHT[split]
    for style, draw in styles.STYLES[split].items():
        for index in range(count):
            name = str(rng.choice(list(shapes if index % 2 else BUILT_IN)))
            image = draw(sample_points(shapes[name], rng, WOBBLE / 2), rng)
            yield style, styles.to_picture(image, rng, 2), [name]


def generate_photographs(split, rng, count):
    for name in styles.PHOTOGRAPHS[split]:
        for _ in range(count):
            yield name, styles.to_picture(styles.crop_photograph(name, rng), rng), []


def generate_pairs(split, rng, count):
    """Yield pairs in which the front object covers 10% to 40% of the other's area."""
    for group, shapes in (("built-in", BUILT_IN), ("all shapes", BUILT_IN | TAUGHT[split])):
        for _ in range(5 * count):
            names = rng.choice(list(shapes), 2).tolist()
            while True:
                offset = rng.uniform(25, 70) * np.exp(2j * np.pi * rng.random())
                back, front = (
                    styles.fill(
                        place_outline(shapes[name], rng, rng.uniform(75, 115), center, 0.005)
                    )
                    for name, center in zip(names, (CENTER - offset, CENTER + offset), strict=True)
                )
                if 0.1 < (back * front).sum() / back.sum() < 0.4:
                    break
            color = styles.sample_color(rng)
            image = styles.paint(styles.create_paper(rng), back, color)
            image = styles.paint(image, front, styles.sample_color(rng, color))
            yield group, styles.to_picture(image, rng, 2), names


TASKS = {
    "taught": generate_taught,
    "untaught": generate_untaught,
    "difficult": generate_difficult,
    "photographs": generate_photographs,
    "pairs": generate_pairs,
}


def teach_shapes(split, rng):
    """Return a system that knows the split's shapes, the examples, and the longest lesson."""
    system, examples, durations_s = load(MODEL_PATH), {}, []
    for name, vertices in TAUGHT[split].items():
        examples[name] = [draw_example(vertices, rng) for _ in range(3)]
        start_s = time.process_time()
        system.learn_shape(name, examples[name])
        durations_s.append(time.process_time() - start_s)
    return system, examples, max(durations_s)


def classify_outcome(names, expected):
    if Counter(names) - Counter(expected):
        return "wrong"
    return "right" if len(names) == len(expected) else "unsure"


def run_seed(arguments, seed, outcomes, durations_s):
    system, _, lesson_s = teach_shapes(arguments.split, np.random.default_rng(seed))
    durations_s["learn_shape"].append(lesson_s)
    for task in arguments.tasks:
        rng = np.random.default_rng([seed, list(TASKS).index(task)])
        cases = TASKS[task](arguments.split, rng, arguments.count)
        for index, (group, picture, expected) in enumerate(cases):
            start_s = time.process_time()
            answer = (system.describe if task == "pairs" else system.identify)(picture)
            durations_s[task].append(time.process_time() - start_s)
            objects = answer.objects if task == "pairs" else [answer]
            outcome = classify_outcome([item.shape for item in objects if item.sure], expected)
            if outcome == "right" and task == "pairs" and not answer.sure:
                outcome = "unsure"
            outcomes[task].append((seed, group, outcome))
            if outcome != "right" and arguments.failures:
                stem = f"{task}-{group}-{seed}-{index}".replace(" ", "_")
                picture.save(arguments.failures / f"{stem}.png")
                print(f"{stem}: {expected}: {answer}"[:190])


def print_outcomes(task, records):
    rates = [
        np.mean([outcome == "right" for seed, _, outcome in records if seed == current])
        for current in {seed for seed, _, _ in records}
    ]
    wrong_count = sum(outcome == "wrong" for *_, outcome in records)
    print(
        f"{task}: {np.mean(rates):.1%} right ({min(rates):.1%}-{max(rates):.1%} by seed), "
        f"{wrong_count} wrong names in {len(records)}"
    )
    totals = Counter(group for _, group, _ in records)
    misses = Counter(group for _, group, outcome in records if outcome != "right")
    for group, count in misses.most_common():
        print(f"    {group}: {count} of {totals[group]} missed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=TAUGHT, default="test")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--tasks", choices=TASKS, nargs="+", default=list(TASKS))
    parser.add_argument("--count", type=int, default=5, help="scales the number of pictures")
    parser.add_argument("--failures", type=Path, help="directory for the pictures that fail")
    arguments = parser.parse_args()
    if arguments.failures:
        arguments.failures.mkdir(parents=True, exist_ok=True)
    outcomes, durations_s = defaultdict(list), defaultdict(list)
    with threadpool_limits(1):
        for seed in arguments.seeds:
            run_seed(arguments, seed, outcomes, durations_s)
    for task, records in outcomes.items():
        print_outcomes(task, records)
    for task, values in durations_s.items():
        median, high, longest = 1000 * np.percentile(values, [50, 95, 100])
        print(f"{task}: CPU ms: median {median:.0f}, 95th percentile {high:.0f}, max {longest:.0f}")


if __name__ == "__main__":
    main()
