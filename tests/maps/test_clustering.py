from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_breast_cancer, make_blobs, make_moons
from sklearn.feature_extraction import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from sensorimotor import SOM, MergeSOM, load
from sensorimotor.maps._linkage import _build_hierarchy, _cut_hierarchy

CLUSTERER = AgglomerativeClustering(5, linkage="average")


def make_groups(seed):
    centers = np.random.default_rng(seed).normal(0, 10, (5, 6))
    return make_blobs(1000, 6, centers=centers, random_state=seed)


def fit_in_parts(X):
    som = SOM((12, 12), total_steps=10 * len(X))
    for part in np.split(X, 10) * 12:
        som.partial_fit(part)
    return som


def score_clusters(model, clusterer, X, y):
    return adjusted_rand_score(y, model.cluster_units(clusterer)[model.predict(X)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fit", [lambda X: SOM().fit(X), fit_in_parts], ids=["fit", "partial_fit"])
def test_cluster_units_recovers_groups(fit, seed):
    X, y = make_groups(seed)
    assert score_clusters(fit(X), CLUSTERER, X, y) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_cluster_units_recovers_regimes(seed):
    X, y = make_groups(seed)
    sequences = [X[y == group] for group in range(5)]
    model = MergeSOM(random_state=0).fit([part for x in sequences for part in np.split(x, 10)])
    clusters = model.cluster_units(CLUSTERER)[np.concatenate(model.predict(sequences))]
    assert adjusted_rand_score(np.sort(y), clusters) > 0.99


def test_cluster_units_accepts_lattice_connectivity():
    X, y = make_groups(0)
    clusterer = AgglomerativeClustering(5, connectivity=grid_to_graph(12, 12))
    assert score_clusters(SOM((12, 12)).fit(X), clusterer, X, y) > 0.99


def test_cluster_units_accepts_more_clusters_than_hit_units():
    som = SOM((5, 5), sigma=2).fit(np.eye(3))
    assert len(set(som.cluster_units(KMeans(4, random_state=0)))) == 4


def test_cluster_units_preserved_by_save(tmp_path):
    som = SOM().fit(make_groups(0)[0])
    som.save(tmp_path / "map.npz")
    assert_array_equal(
        load(tmp_path / "map.npz").cluster_units(CLUSTERER), som.cluster_units(CLUSTERER)
    )


@pytest.mark.parametrize(("seed", "shape"), [(0, None), (1, None), (2, (40, 40))])
@pytest.mark.parametrize("connected", [False, True])
def test_default_finds_unequal_groups_and_their_count(seed, shape, connected):
    sizes = [6000, 2000, 600, 150, 40]
    X, y = make_blobs(sizes, centers=12 * np.eye(5), random_state=seed)
    som = SOM(shape).fit(X)
    clusters = som.cluster_units(connected=connected)
    assert_array_equal(clusters[som.labels_], y)
    assert_array_equal(som.cluster_units(n_clusters=5, connected=connected), clusters)


def test_given_count_keeps_one_rare_group():
    X, y = make_blobs([5000, 50], centers=8 * np.eye(2, 5), random_state=0)
    som = SOM().fit(X)
    assert_array_equal(som.cluster_units(n_clusters=2)[som.labels_], y)
    assert_array_equal(som.cluster_units()[som.labels_], y)


def test_given_count_is_not_spent_on_heavy_tails():
    X, y = load_breast_cancer(return_X_y=True)
    for seed in range(4):
        rows = np.random.default_rng(seed).permutation(len(X))[:500]
        som = SOM().fit(scale(X[rows]))
        assert adjusted_rand_score(y[rows], som.cluster_units(n_clusters=2)[som.labels_]) > 0.3


def test_default_follows_curved_groups_and_ignores_outliers():
    X, y = make_moons(2000, noise=0.05, random_state=0)
    som = SOM().fit(np.vstack([X, [[0.5, 3.0]]]))
    assert adjusted_rand_score(y, som.cluster_units(n_clusters=2)[som.predict(X)]) > 0.99


@pytest.mark.parametrize("seed", range(10))
def test_hierarchy_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    points, hits = rng.normal(size=(14, 3)), rng.integers(1, 20, 14).astype(float)
    distances = cdist(points, points) + np.eye(14)
    is_adjacent = np.abs(np.subtract.outer(range(14), range(14))) <= (2 if seed % 2 else 14)

    def compute_cost(pair):
        block = np.ix_(*pair)
        mean = np.average(distances[block] ** -3, weights=np.outer(hits, hits)[block]) ** (-1 / 3)
        size = min(hits[pair[0]].sum(), hits[pair[1]].sum(), 12)
        return mean * size**0.5 if is_adjacent[block].any() else np.inf

    clusters = [[index] for index in range(14)]
    pairs, _ = _build_hierarchy(distances, hits, is_adjacent, outlier_size=12)
    while len(clusters) > 1:
        pair = min(combinations(clusters, 2), key=compute_cost)
        clusters = [cluster for cluster in clusters if cluster not in pair] + [pair[0] + pair[1]]
        labels = _cut_hierarchy(pairs, len(clusters))
        actual = [np.flatnonzero(labels == label).tolist() for label in range(len(clusters))]
        assert sorted(actual) == sorted(map(sorted, clusters))


@pytest.mark.parametrize("params", [{"n_clusters": 7}, {"clusterer": AgglomerativeClustering(7)}])
def test_connected_clusters_are_lattice_regions(params):
    X = np.random.default_rng(0).normal(size=(300, 8))
    som = SOM((16, 16), topology="hexagonal", periodic=True, sigma=(1, 0.3), init="random")
    adjacency = som.set_params(random_state=0).fit(X).adjacency_matrix()

    def count_regions(labels):
        return connected_components(adjacency.multiply(labels[:, None] == labels).toarray())[0]

    assert count_regions(som.cluster_units(**params, connected=True)) == 7
    assert count_regions(som.cluster_units(**params)) > 7


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("X", [np.ones((5, 2)), np.eye(2), np.eye(3), make_groups(0)[0]])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3)])
def test_default_returns_every_count_on_degenerate_maps(X, shape, connected):
    som = SOM(shape).fit(X)
    assert som.cluster_units(connected=connected).shape == (len(som.weights_),)
    for count in range(1, len(som.weights_) + 1):
        assert set(som.cluster_units(n_clusters=count, connected=connected)) == set(range(count))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 10}, "n_clusters must be at most 9, got 10"),
        ({"clusterer": KMeans(2), "n_clusters": 2}, "n_clusters must be None"),
        ({"clusterer": KMeans(2), "connected": True}, "connectivity parameter"),
    ],
)
def test_cluster_units_rejects_invalid_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        SOM((3, 3)).fit(np.eye(4)).cluster_units(**params)


def test_count_hits_by_group_matches_hits_of_subsets():
    X, y = make_groups(0)
    som, weights = SOM((6, 6)).fit(X), np.random.default_rng(0).random(len(X))
    groups = np.array(["b", "a", None, "c", np.nan], object)[y]
    names, counts = som.count_hits_by_group(X, groups)
    assert list(names) == ["a", "b", "c"]
    assert_array_equal(counts, [som.hits(X[groups == name]).ravel() for name in names])
    clusters = np.arange(36) % 4
    _, counts = som.count_hits_by_group(X, groups, clusters=clusters, sample_weight=weights)
    assert counts[1] == pytest.approx(np.bincount(clusters[som.labels_], weights * (y == 0)))
    with pytest.raises(ValueError, match=r"groups must have shape \(1000,\), got \(999,\)"):
        som.count_hits_by_group(X, groups[1:])


def test_count_hits_by_group_of_sequences():
    sequences = np.split(make_groups(0)[0], [100, 400])
    model = MergeSOM((4, 4), random_state=0).fit(sequences)
    expected = [model.hits(sequences[1]).ravel(), model.hits(sequences[::2]).ravel()]
    assert_array_equal(model.count_hits_by_group(sequences, [7, 3, 7])[1], expected)


@pytest.mark.parametrize("params", [{}, {"clusterer": AgglomerativeClustering(5)}])
def test_cluster_units_ignores_feature_of_zero_weight(params):
    X, y = make_groups(0)
    X = np.column_stack([X, 1e4 * np.random.default_rng(0).random(len(X))])
    som = SOM(feature_weights=[1] * 6 + [0]).fit(X)
    assert adjusted_rand_score(y, som.cluster_units(**params)[som.labels_]) > 0.99


@pytest.mark.parametrize("metric", ["cosine", "correlation", "manhattan"])
def test_cluster_units_with_other_metrics(metric):
    X, y = make_groups(0)
    if metric != "manhattan":
        X *= np.geomspace(1e-3, 1e3, len(X))[:, None]
    som = SOM(metric=metric).fit(X)
    assert adjusted_rand_score(y, som.cluster_units(n_clusters=5)[som.labels_]) > 0.99
