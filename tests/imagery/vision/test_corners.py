import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.imagery.vision import find_blobs, find_corners


@pytest.fixture(params=[(0, 255), (255, 0), (90, 130), ((255, 255, 0), (255, 255, 255))])
def rectangle_blob(request):
    foreground, background = request.param
    image = np.full((240, 320, 3), background, np.uint8)
    image[50:90, 100:160] = foreground
    (blob,) = find_blobs(image)
    return blob


def test_find_blobs_rectangle_center(rectangle_blob):
    assert_allclose(rectangle_blob.center_px, [129.5, 69.5], atol=0.05)


def test_find_corners_rectangle(rectangle_blob):
    expected = [[99.5, 49.5], [99.5, 89.5], [159.5, 49.5], [159.5, 89.5]]
    assert_allclose(sorted(find_corners(rectangle_blob).round(1).tolist()), expected, atol=0.15)
