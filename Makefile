PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/setonce
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(BIN):$(CACHE)/bin:$(PATH)

.PHONY: demo test quick quick-tests quick-oldest quick-newest lint programs bench

demo: $(VENV)/base
	scripts/install-programs "$(CACHE)" helm kustomize
	scripts/demo

# Each worker starts a server of its own, and the tests of one file may share what is on it.
test: lint programs
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(PYTEST_FLAGS)

quick: lint quick-tests

quick-tests: $(VENV)/dev
	SETONCE_REFERENCE= $(BIN)/pytest -q -n $(WORKERS) --dist worksteal -m "not server and not slow" $(PYTEST_FLAGS)

quick-oldest: programs
	python=$$(scripts/find-python "$(CACHE)" oldest) && $(MAKE) .venv-oldest/dev VENV=.venv-oldest PYTHON="$$python"
	.venv-oldest/bin/pip install --quiet --no-warn-conflicts $$(.venv-oldest/bin/python scripts/oldest-requirements)
	$(MAKE) quick-tests VENV=.venv-oldest

quick-newest: programs
	python=$$(scripts/find-python "$(CACHE)" newest) && $(MAKE) quick-tests VENV=.venv-newest PYTHON="$$python"

lint: $(VENV)/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/dev programs
	$(MAKE) .venv-plain/base VENV=.venv-plain
	SETONCE_BENCH_BIN=$(CURDIR)/.venv-plain/bin $(BIN)/python -m benchmarks $(BENCH_FLAGS)

programs:
	scripts/install-programs "$(CACHE)"

$(VENV)/base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/dev: $(VENV)/base
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
