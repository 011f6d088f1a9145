"""Reasons for a negative or inconclusive answer, and the exception that carries one."""

from enum import StrEnum


class Reason(StrEnum):
    """The clause after the colon of a reply. Placeholders are filled with `str.format`.

    The values are also the keys of `rejections` in results.json, so they must not change.
    """

    # Picture files
    UNIFORM_PICTURE = "the picture is all one colour"
    TRUNCATED_PICTURE = "the shape is cut by the edge of the picture"
    NESTED_SHAPES = "the picture has one shape inside another"
    NO_DISTINCT_OBJECT = "no whole shape stands out from the background"

    # Corner detection
    TRUNCATED_OBJECT = "the object is cut by the edge of my view"
    TOO_SMALL = "the object is too small, or its lines too thin"
    NO_CORNERS = "the object has no clear corners to follow"
    NOT_POLYGON = "the object is not a filled shape with straight edges"
    NOT_CONVEX = "the object is not a convex shape with clear corners"
    ROUND = "the object is round"

    # Gaze control
    NO_OBJECT = "I see nothing"
    TOO_MANY_BLOBS = "I see {blob_count} patches, and follow at most {max_count}"
    MULTIPLE_OBJECTS = "I see {object_count} objects, and do not know which you mean"
    OBJECT_CHANGED = "the object moved or changed while I looked"
    OBJECT_LOST = "I lost sight of the object"
    OUT_OF_RANGE = "the object reaches out of my eye's range"

    # Identification
    UNKNOWN_SHAPE = "the object has {n_corners} corners, but is unlike the shapes I learned"
    NO_KNOWN_SHAPE = "I see no shape that I learned"
    UNKNOWN_CONTOUR = "the contour that I followed is unlike the shapes I learned"
    AMBIGUOUS = "the contour fits both the {first} and the {second}"
    MOSTLY_HIDDEN = "too much of the contour borders on another object"

    # Imagination
    UNFAITHFUL_PATH = "the path I imagined does not trace the {shape}"

    # Verification
    CORNER_MISSING = "there is no corner where I imagined one"
    CORNER_NOT_ADJACENT = "the saccade I imagined does not follow an edge"
    SHAPE_MISMATCH = "the saccades feel like a {shape}'s"
    PATH_NOT_CLOSED = "the path I imagined does not close"
    OTHER_CONTOUR = "its contour is that of {shape}"
    UNPREDICTED_CONTOUR = "its contour is far from the one I imagined"
    SIMILAR_CONTOUR = "the contour is like the {shape} I learned in some ways, but not in all"
    OUT_OF_FOCUS = "the contour strays from the one I imagined by more than my focus"
    INCONCLUSIVE = "the object has a {shape}'s {n_corners} corners, but {failure}"


class RecognitionError(Exception):
    """The input does not allow an answer. The message is a formatted `Reason`."""
