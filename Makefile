# Every target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/python -m pytest -q

.PHONY: demo test bench bounds browser ray peers installs integrations

demo: .venv/.base
	$(BIN)/quatorze demo

test: .venv/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(PYTEST) -n 2

bench: .venv/.with-bench
	$(BIN)/quatorze bench

# Kernels check no bounds in ordinary use.
bounds: .venv/.with-dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -n 2 -m 'not (slow or browser or ray or peers or install or integrations)'

# Needs chromium and chromedriver on the PATH.
browser: .venv/.with-dev .venv/.with-browser
	$(PYTEST) -m browser

ray: .venv/.with-dev .venv/.with-ray
	$(PYTEST) -m ray

peers: .venv/.with-dev .venv/.with-bench
	$(PYTEST) -m peers

installs: .venv/.with-dev
	$(PYTEST) -m install

integrations: .venv/.with-dev
	$(PYTEST) -m integrations

.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/.with-%: .venv/.base
	$(INSTALL) -e '.[$*]'
	touch $@
