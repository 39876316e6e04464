PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
MANIFEST ?= default
BASE ?= origin/main
ARGS ?=

BIN := $(VENV)/bin

.PHONY: bench compare test test-unit test-slow bytecode test-integration lint selfbench schema clean
.PHONY: docs gpu-check gpu-wheels

bench: $(VENV)/.run
	@$(BIN)/benchcell run $(MANIFEST) $(ARGS)

compare: $(VENV)/.run
	@$(BIN)/benchcell compare $(MANIFEST) --base $(BASE) $(ARGS)

# Each file stays on one worker, because its tests share a run. The files are handed out in
# alphabetical order, which puts the long end-to-end ones first and the short unit ones last.
IN_PARALLEL := -n 2 --dist loadfile --no-loadscope-reorder

# The tests that need no torch.
test-unit: bytecode
	$(BIN)/pytest $(IN_PARALLEL) -m "not slow" tests/unit tests/promises $(ARGS)

test: bytecode
	$(BIN)/pytest $(IN_PARALLEL) -m "not slow" $(ARGS)

test-slow: bytecode
	$(BIN)/pytest $(IN_PARALLEL) -m "slow and not other_torch" $(ARGS)

# The tests start benchcell many times, and PYTHONDONTWRITEBYTECODE may be set.
bytecode: $(VENV)/.dev
	@$(BIN)/python -m compileall -q driver child

# All the slow tests, including those that need another torch: 2.0.1 (and so Python 3.9 or 3.10)
# for the te fuser, and 2.9 for XLA, torchvision and timm.
OLD_BASE_PYTHON ?= python3.10

test-integration: $(VENV)/.dev .venv-old/.ready .venv-xla/.ready
	OLD_PYTHON=$(abspath .venv-old/bin/python) XLA_PYTHON=$(abspath .venv-xla/bin/python) \
		$(BIN)/pytest -m slow $(ARGS)

.venv-old/.ready:
	$(OLD_BASE_PYTHON) -m venv .venv-old
	.venv-old/bin/python -m pip install --quiet torch==2.0.1 "numpy<2"
	@touch $@

.venv-xla/.ready:
	$(PYTHON) -m venv .venv-xla
	.venv-xla/bin/python -m pip install --quiet torch==2.9.0 torch-xla==2.9.0 torchvision==0.24.0 timm
	@touch $@

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The other benchmark tools that it compares with get an environment of their own.
selfbench:
	@$(MAKE) --no-print-directory VENV=.venv-selfbench .venv-selfbench/.run
	@.venv-selfbench/bin/python -m pip install --quiet pyperf asv pytest-benchmark virtualenv "dask[distributed]" >&2
	@.venv-selfbench/bin/python benchmarks/selfbench.py $(ARGS)

# Checks the CUDA code on a real GPU, with the torch that $(PYTHON) has. It needs no network: copy
# the folder that `make gpu-wheels` fills on another machine. PYTHON's own packages are not changed.
WHEELS ?= wheels
GPU_PYTHON_VERSION ?= 3.12

gpu-check:
	@test -d $(WHEELS) || { echo "There is no $(WHEELS)/; run make gpu-wheels first" >&2; exit 2; }
	@rm -rf .venv-gpu-check
	@$(PYTHON) -m pip install --quiet --no-index --no-deps --find-links $(WHEELS) \
		--target .venv-gpu-check . $(WHEELS)/*.whl >&2
	@PYTHONPATH=$(abspath .venv-gpu-check) $(PYTHON) benchmarks/gpu_check.py $(ARGS)

# What benchcell and its CUDA tests need besides torch and numpy.
gpu-wheels:
	rm -f $(WHEELS)/*.whl
	$(PYTHON) -m pip download --quiet --only-binary :all: --python-version $(GPU_PYTHON_VERSION) \
		--dest $(WHEELS) psutil tabulate PyYAML jsonschema beautifulsoup4 msgspec nvidia-ml-py \
		packaging filelock tomlkit cloudpickle pytest pytest-xdist hypothesis setuptools

schema: $(VENV)/.run
	$(BIN)/python -c "import json; from benchcell.manifest.schema import published; \
		print(json.dumps(published(), indent=1))" > manifests/manifest.schema.json

docs: $(VENV)/.run
	$(BIN)/python docs/generate.py

# Results under bench-results/ are left alone.
clean:
	rm -rf .venv .venv-* build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis
	find driver child manifests tests benchmarks -name __pycache__ -prune -exec rm -rf {} +

# Set-up prints to stderr, so that the table is all that `make bench` prints on stdout.
$(VENV)/.run: setup.cfg pyproject.toml
	@echo "Setting up $(VENV) with $(TORCH)" >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet "$(TORCH)" --editable . >&2
	@touch $@

$(VENV)/.dev: $(VENV)/.run
	@$(BIN)/python -m pip install --quiet "$(TORCH)" --editable ".[dev]" >&2
	@touch $@
