PYTHON ?= python3
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/setonce
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CACHE)/bin:$(PATH)

.PHONY: demo test lint programs bench

# The example holds an update that the server refuses, so status 1 is the right one.
demo: .venv/base
	cd examples/check && $(BIN)/setonce check old new --crds crds; test $$? -eq 1

test: lint programs
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev programs
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

programs:
	scripts/install-programs "$(CACHE)"

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/base
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
