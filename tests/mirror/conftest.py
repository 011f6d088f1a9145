import pytest

from sensorimotor.mirror import RECIPES, MirrorSystem, record_grasps


@pytest.fixture(scope="session")
def train_data():
    return record_grasps(random_state=0)


@pytest.fixture(scope="session")
def held_out_data():
    return record_grasps(5, random_state=1)


@pytest.fixture(scope="session")
def small_recipe():
    sizes = {"f5__shape": (3, 4), "stsp__shape": (4, 4), "f5__epochs": 3, "stsp__epochs": 3}
    return RECIPES["default"].changed(steps=100, **sizes)


@pytest.fixture(scope="session")
def default_system(train_data):
    system = MirrorSystem(random_state=0).fit(train_data.motor, train_data.visual)
    return system.label_units(train_data.motor, train_data.grasps)
