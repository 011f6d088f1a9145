import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sensorimotor import SOM


@pytest.mark.parametrize("shape", [(1, 5), (12, 1), (2, 3)])
def test_small_map_finds_clusters_as_often_as_k_means(shape):
    n_clusters, som_count, k_means_count = shape[0] * shape[1], 0, 0
    for seed in range(20):
        X, y = make_blobs(600, 8, centers=n_clusters, random_state=seed)
        som_count += adjusted_rand_score(y, SOM(shape).fit_predict(X)) > 0.99
        k_means = KMeans(n_clusters, random_state=seed)
        k_means_count += adjusted_rand_score(y, k_means.fit_predict(X)) > 0.99
    assert som_count >= k_means_count >= 15


def test_small_map_keeps_order_along_line():
    X = np.random.default_rng(0).exponential(size=(500, 1))
    steps = np.diff(SOM((1, 7)).fit(X).weights_[:, 0])
    assert (steps > 0).all()
