PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
MANIFEST ?= default
ARGS ?=

BIN := $(VENV)/bin

.PHONY: bench test lint schema clean

bench: $(VENV)/.run
	@$(BIN)/benchcell run $(MANIFEST) $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schema: $(VENV)/.run
	$(BIN)/python -c "import json; from benchcell.manifest.schema import MANIFEST; \
		print(json.dumps(MANIFEST, indent=1))" > manifests/manifest.schema.json

# Results under bench-results/ are left alone.
clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis
	find driver child manifests tests benchmarks -name __pycache__ -prune -exec rm -rf {} +

# Set-up talks on stderr, so that the table is all that `make bench` prints on stdout.
$(VENV)/.run: setup.cfg pyproject.toml
	@echo "Setting up $(VENV) with $(TORCH)" >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet "$(TORCH)" --editable . >&2
	@touch $@

$(VENV)/.dev: $(VENV)/.run
	@$(BIN)/python -m pip install --quiet "$(TORCH)" --editable ".[dev]" >&2
	@touch $@
