PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test test-live test-install lint benchmarks-env lock

run: .venv/run.stamp
	$(BIN)/ruledx run $(ARGS)

test: .venv/dev.stamp
	$(BIN)/pytest -n auto $(ARGS)

test-live: .venv/dev.stamp
	scripts/with_local_models.sh $(BIN)/pytest -m live tests/live

test-install: .venv/dev.stamp
	scripts/test_install.sh

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks-env: .venv/dev.stamp
	$(INSTALL) '.[benchmarks]'

# Needs uv. One file pins the latest releases, for every platform.
lock:
	uv pip compile pyproject.toml --all-extras --universal --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt

# Checked first, so that no unusable .venv is left behind.
$(BIN)/python:
	@$(PYTHON) -V | grep -qF "Python $$(cat .python-version)." || \
		{ echo "ruledx needs Python $$(cat .python-version). Name it: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/run.stamp
