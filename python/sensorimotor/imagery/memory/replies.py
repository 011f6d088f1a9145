"""Formatting of the robot's replies that contain a reason or describe a scene."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sensorimotor._utils.validation import FloatArray

_CARDINALS = "one two three four five six seven eight nine ten eleven twelve"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"

# Objects within these tolerances are reported as equal.
_AREA_RATIO_TOLERANCE = 1.04
_AZIMUTH_TOLERANCE_DEG = 0.5
_MAX_PAIRWISE_OBJECTS = 3


def format_inconclusive_reply(reason: str) -> str:
    return f"I cannot tell: {reason}."


def add_article(noun: str) -> str:
    """Return "a star", "an arrow" or "an L". A single letter is read by its name."""
    word = noun.replace("-", " ").split()[0].lower()
    return f"{'an' if word[0] in ('aefhilmnorsx8' if len(word) == 1 else 'aeiou') else 'a'} {noun}"


def format_positive_reply(shape: str) -> str:
    return f"Yes, this is {add_article(shape)}."


def format_negative_reply(shape: str, reason: str) -> str:
    return f"No, this is not {add_article(shape)}: {reason}."


def format_range_error(
    shape: str, size: float, lower_deg: FloatArray, upper_deg: FloatArray
) -> str:
    return (
        f"shape={shape!r} with size={size:g} does not fit in the eye's range, "
        f"{lower_deg.tolist()} to {upper_deg.tolist()} degrees"
    )


def parse_reason(reply: str) -> str:
    """Return the `reason` of an inconclusive or negative reply, and "" for any other."""
    return reply.partition(": ")[2].rstrip(".")


def format_scene_reply(
    shapes: list[str | None],
    areas: list[float],
    azimuths_deg: list[float],
    hidden_indices: Sequence[int] = (),
    mark_count: int = 0,
) -> str:
    """Describe the count, shapes, positions and relative sizes of objects sorted by azimuth.

    An element of `shapes` is None if the object was not recognized. `hidden_indices` are the
    partly hidden objects, and `mark_count` is the number of regions that are not listed.
    """
    nouns = [shape or "shape I do not know" for shape in shapes]
    names = [_format_object_name(nouns, index) for index in range(len(nouns))]
    *others, last = map(add_article, nouns)
    if others:
        count = _CARDINALS.split()[len(nouns) - 1]
        sentences = [f"I see {count} objects, from left to right {', '.join(others)} and {last}"]
    else:
        sentences = [f"I see one object: {last}"]
    if len(nouns) > _MAX_PAIRWISE_OBJECTS:
        ranking = ", ".join(names[index] for index in np.argsort(areas)[::-1])
        sentences.append(f"from largest to smallest: {ranking}")
    else:
        for left, right in combinations(range(len(nouns)), 2):
            is_separated = azimuths_deg[right] - azimuths_deg[left] > _AZIMUTH_TOLERANCE_DEG
            position = "to the left of" if is_separated else "in line with"
            comparison = _format_area_ratio(areas[left] / areas[right])
            sentences.append(f"{names[left]} is {position} {names[right]}, and {comparison}")
    sentences += [f"{names[index]} is partly hidden" for index in hidden_indices]
    if mark_count:
        sentences.append(f"I also see {mark_count} smaller mark{'s' * (mark_count > 1)}")
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)


def _format_object_name(nouns: list[str], index: int) -> str:
    """Return "the square", or "the second square" if the noun is repeated."""
    noun = nouns[index]
    if nouns.count(noun) == 1:
        return f"the {noun}"
    return f"the {_ORDINALS.split()[nouns[:index].count(noun)]} {noun}"


def _format_area_ratio(ratio: float) -> str:
    if 1 / _AREA_RATIO_TOLERANCE < ratio < _AREA_RATIO_TOLERANCE:
        return "about as large"
    return "larger" if ratio > 1 else "smaller"
