import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import load
from sensorimotor.icub import Simulator
from sensorimotor.imagery import ImagerySystem, place_object


@pytest.fixture(scope="module")
def fit_system(corpus, create_recipe):
    return lambda seed, n_jobs=None: ImagerySystem(create_recipe(20, 40), seed, n_jobs).fit(
        corpus[:40]
    )


@pytest.fixture(scope="module")
def fitted_system(fit_system):
    return fit_system(0)


def compute_outputs(system):
    """Return values that depend on all three networks."""
    answer = system.imagine("square", size=0.2, random_state=0)
    return [*answer.scan_path_deg.ravel(), answer.beliefs[-1].size]


def create_square_simulator(system):
    simulator = Simulator()
    simulator.scene = [place_object("square", 0.7, world=system.memory_.world.name).flat_shape()]
    return simulator


def test_fit_n_jobs_invariance(fitted_system, fit_system):
    assert_array_equal(compute_outputs(fit_system(0, n_jobs=2)), compute_outputs(fitted_system))


def test_fit_depends_on_seed(fitted_system, fit_system):
    assert not np.allclose(compute_outputs(fit_system(1)), compute_outputs(fitted_system))


def test_save_preserves_recipe(fitted_system, tmp_path):
    fitted_system.save(tmp_path / "model")
    assert load(tmp_path / "model").recipe_ == fitted_system.recipe_


def test_save_preserves_outputs(fitted_system, tmp_path):
    fitted_system.save(tmp_path / "model")
    assert_array_equal(compute_outputs(load(tmp_path / "model")), compute_outputs(fitted_system))


@pytest.mark.parametrize(("name", "atol"), [("upright", 0.02), ("paper", 0.1), ("polygons", 0.04)])
def test_version_1_model_identify(load_saved, name, atol):
    system = load_saved(name)
    answer = system.identify(create_square_simulator(system))
    assert (answer.text, answer.size) == ("This is a large square.", pytest.approx(0.7, abs=atol))


@pytest.mark.parametrize("name", ["upright", "paper", "polygons"])
def test_version_1_model_verify(load_saved, name):
    system = load_saved(name)
    assert system.verify("square", create_square_simulator(system)).verdict


@pytest.mark.parametrize(
    ("name", "side_deg"), [("upright", 15.5), ("paper", 15.5), ("polygons", 11.9)]
)
def test_version_1_model_imagine(load_saved, name, side_deg):
    path_deg = load_saved(name).imagine("square", size=0.5, random_state=0).scan_path_deg
    assert_allclose(np.hypot(*np.diff(path_deg, axis=0).T), side_deg, rtol=0.2)


@pytest.mark.parametrize(
    "corrupt", [lambda array: array[:-1], lambda array: array * np.nan], ids=["truncated", "nan"]
)
@pytest.mark.parametrize(("name", "key"), [("upright", "elman.weights.0"), ("corpus", "sizes")])
def test_load_rejects_corrupt_array(load_saved, tmp_path, name, key, corrupt):
    path = tmp_path / "saved.npz"
    load_saved(name).save(path)
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {key: corrupt(arrays[key])})
    with pytest.raises(ValueError, match=f"damaged.*{key.partition('.')[0]}"):
        load(path)


def test_init_invalid_recipe():
    with pytest.raises(ValueError, match="recipe must be 'default' or 'paper'"):
        ImagerySystem("best")


def test_query_before_fit():
    with pytest.raises(ValueError, match="not trained"):
        ImagerySystem().imagine("square")


def test_fit_missing_shape_class(corpus):
    with pytest.raises(ValueError, match="all 2 shape classes"):
        ImagerySystem().fit(corpus[corpus.n_corners == 3])


def test_identify_invalid_source(system):
    with pytest.raises(TypeError, match=r"source must be a Robot.*got int"):
        system.identify(3)


def test_verify_invalid_shape(system):
    with pytest.raises(ValueError, match="shape must be 'triangle' or 'square', got 'circle'"):
        system.verify("circle", Simulator())


def test_verify_invalid_focus(system):
    with pytest.raises(ValueError, match="focus_px"):
        system.verify("square", Simulator(), focus_px=0)


def test_imagine_invalid_shape(system):
    with pytest.raises(ValueError, match="got 'hexagon'"):
        system.imagine("hexagon")


def test_imagine_invalid_size(system):
    with pytest.raises(ValueError, match="size must be within"):
        system.imagine("square", size=float("nan"))
