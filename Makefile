PYTHON ?= python3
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

# Needs uv. One file pins every supported Python and platform.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

# The range is that of requires-python. Checked first, so that no unusable .venv is left behind.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "ruledx needs Python 3.11 to 3.14. Name one: make PYTHON=python3.14" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/run.stamp
