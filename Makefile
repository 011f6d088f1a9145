# Requires only Python 3.14 and Rust 1.100. Everything else is installed into .venv.
# The robot targets also require Linux, iproute2 and micromamba, and install YARP into .yarp.
PYTHON ?= python3
PYTHONS ?= $(PYTHON)
LOCK := constraints.txt
BIN := .venv/bin
INSTALLED := .venv/.installed
CUDA_INSTALLED := .venv/.installed-cuda
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust/src bindings/src -name '*.rs')
CONDA ?= micromamba
YARP := .yarp
YARP_INSTALLED := $(YARP)/.installed-3.14-xdist
# conda's Python loads YARP's libraries. It imports this package, already built, and its
# dependencies from .venv.
SITE_PACKAGES = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_path('platlib'))")
YARP_PYTHON = PYTHONPATH=$(abspath python):$(SITE_PACKAGES) $(ISOLATED_PYTHON)
ISOLATED_PYTHON := tests/robot/run-isolated $(YARP) python
# The robot tests mostly wait. Each worker has its own network namespace and scheduling group.
ROBOT_WORKERS ?= 4

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test test-robot test-cuda test-gpu test-floors test-packages test-cpus lint docs bench bench-robot
.PHONY: test-browser wheel install lock

demo: install
	mkdir -p out
	$(BIN)/python -c "import polars, sklearn.datasets; wine = sklearn.datasets.load_wine(); \
		polars.DataFrame(wine.data, wine.feature_names).with_columns(cultivar=wine.target) \
		.write_csv('out/wine.csv')"
	$(BIN)/sensorimotor map out/wine.csv --label cultivar --out out/map
	$(BIN)/sensorimotor mirror --out out/mirror

test: install
	cargo test --locked -p sensorimotor-core
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Requires Chromium on the PATH, or CHROMIUM set to the path of Chrome.
test-browser: install
	$(BIN)/pytest tests/browser

# ROBOT_TESTS=--full runs the models at the sizes that docs/robot.md reports.
test-robot: install $(YARP_INSTALLED)
	$(YARP_PYTHON) -m pytest -o addopts=--import-mode=importlib --confcutdir=tests/robot \
		--dist worksteal --tx "$(ROBOT_WORKERS)*popen//python=setsid --wait $(ISOLATED_PYTHON)" \
		tests/robot $(ROBOT_TESTS)

# The same kernels and tests, under Triton's interpreter or on a GPU.
test-cuda: $(CUDA_INSTALLED)
	TRITON_INTERPRET=1 $(BIN)/pytest tests/cuda

test-gpu: $(CUDA_INSTALLED)
	TRITON_INTERPRET=0 $(BIN)/pytest tests/cuda

# The minimum versions call APIs that their own, unpinned dependencies have since deprecated.
test-floors: wheel
	PYTEST_ADDOPTS="-W ignore::DeprecationWarning" \
		.ci/test-wheel $(BIN)/python --resolution lowest-direct

# PYTHONS lists the interpreters on which to test the abi3 wheel.
test-packages: wheel
	.ci/test-installs
	for python in $(PYTHONS); do .ci/test-wheel $$python || exit; done

test-cpus:
	.ci/test-cpus

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml sensorimotor._core
	cargo fmt --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

docs: install
	.ci/test-docs $(BIN)/zensical

# To include fastersom, which requires PyTorch: .venv/bin/pip install --group bench-torch
bench: install
	$(BIN)/pip install --quiet --group bench
	for name in real_data numba_baseline som_libraries map_quality classifier scaling public_api map_command; do \
		$(BIN)/python benches/$$name.py || exit; done
	$(BIN)/python benches/metrics.py sparse --side 8
	cargo bench --locked -p sensorimotor-core --bench engine

bench-robot: install $(YARP_INSTALLED)
	$(YARP_PYTHON) benches/frame.py

wheel: install
	rm -f dist/sensorimotor-*
	$(BIN)/maturin sdist --out dist
	$(BIN)/maturin build --release --locked --out dist

install: $(INSTALLED)

# Syncs the lock file with pyproject.toml and keeps existing pins. UPGRADE=1 upgrades all pins.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.14 --no-annotate \
		--custom-compile-command "make lock" $(if $(UPGRADE),--upgrade) \
		--group dev --group cuda --output-file $(LOCK) pyproject.toml

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint $(LOCK) uv

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.3"

$(CUDA_INSTALLED): $(LOCK) | $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint $(LOCK) --group cuda
	touch $@

$(INSTALLED): $(SOURCES) $(LOCK) | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint $(LOCK) --build-constraint $(LOCK) --group dev --editable .
	touch $@

$(YARP_INSTALLED):
	rm -rf $(YARP)
	$(CONDA) create --yes --quiet --prefix $(abspath $(YARP)) --override-channels \
		--channel conda-forge python=3.14 icub-main=2.11.1 yarp-python=3.12 pytest-xdist
	touch $@
