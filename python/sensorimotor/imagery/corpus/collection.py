"""Corpus generation in the simulator."""

from functools import partial
from itertools import batched

import numpy as np

from sensorimotor._utils.validation import RandomStateLike, create_rng, validate_integer
from sensorimotor.imagery._parallel import run_jobs
from sensorimotor.imagery._reasons import RecognitionError
from sensorimotor.imagery.corpus.dataset import Corpus, allocate_corpus, concatenate_corpora
from sensorimotor.imagery.eye import Eye, sample_scan_start
from sensorimotor.imagery.shapes.worlds import World, get_world
from sensorimotor.imagery.staging import SceneSimulator, random_object

MAX_CORPUS_OBJECTS = 1_000_000
_OBJECTS_PER_JOB = 100


def collect_corpus(
    n_objects: int = 2500,
    world: str = "upright",
    random_state: RandomStateLike = None,
    n_jobs: int | None = None,
) -> Corpus:
    """Record the scan paths of the simulated iCub around random objects.

    Parameters
    ----------
    n_objects : int, default=2500
        Number of objects, at most 1,000,000.
    world : {"upright", "polygons"}, default="upright"
        The paper's triangles and squares, or rotated polygons of 3 to 6 corners with pixel noise.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the objects, the noise, and the start and direction of each scan path.
    n_jobs : int, optional
        Number of processes: 1 by default, and -1 for one per core, up to 4. It does not affect
        the result.

    Returns
    -------
    Corpus

    Examples
    --------
    >>> collect_corpus(10, random_state=0).split(0.7)
    (<Corpus of 7 objects in the upright world>, <Corpus of 3 objects in the upright world>)
    """
    world_spec = get_world(world)
    n_objects = validate_integer("n_objects", n_objects, max_value=MAX_CORPUS_OBJECTS)
    rng = create_rng(random_state)
    jobs = [
        partial(_collect_batch, world_spec, len(batch), *rng.spawn(1))
        for batch in batched(range(n_objects), _OBJECTS_PER_JOB, strict=False)
    ]
    return concatenate_corpora(run_jobs("Tracing objects", jobs, n_jobs))


def _collect_batch(world: World, n_objects: int, rng: np.random.Generator) -> Corpus:
    simulator = SceneSimulator(world)
    corpus = allocate_corpus(world, n_objects)
    for row in range(n_objects):
        scene_object = random_object(world.name, rng)
        n_corners = corpus.n_corners[row] = len(scene_object.corners_m)
        corpus.true_corners_m[row, :n_corners] = scene_object.corners_m
        simulator.set_objects([scene_object], rng)
        eye = Eye(simulator)
        try:
            outline = eye.detect_single_object()
            start, clockwise = sample_scan_start(outline, rng)
            fixations_deg = eye.trace(outline, start, clockwise)
        except RecognitionError:
            continue
        if len(outline) == n_corners:
            corpus.traced[row] = True
            corpus.sizes[row] = world.compute_size(scene_object.shape, outline.area)
            corpus.clockwise[row] = clockwise
            corpus.start_corners[row] = start
            corpus.bearings_deg[row] = outline.bearings_deg[start]
            corpus.fixations_deg[row, : n_corners + 1] = fixations_deg
    return corpus
