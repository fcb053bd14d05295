PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.ready
PEERS := .venv-peers
FLOORS := .venv-floors
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: repro test test-slow test-floors lint docs bench install lock

repro: install
	dvc repro

test: $(READY)
	pytest -n 2 --dist loadfile -m "not slow"

# Whole runs of `dvc repro`, servers, wheels and faults.
test-slow: $(READY)
	pytest -n 2 --dist loadfile --no-loadscope-reorder -m slow

# The tests on the oldest release of each library that pyproject.toml allows. `TESTS=` adds the slow ones.
TESTS ?= -m "not slow"
test-floors: $(READY)
	uv pip compile --quiet --resolution lowest-direct --extra cluster pyproject.toml > $(VENV)/floors.txt
	uv venv --quiet --clear --python $(VENV)/bin/python $(FLOORS)
	uv pip install --python $(FLOORS) --constraint $(VENV)/floors.txt --editable . --group dev
	PATH="$(CURDIR)/$(FLOORS)/bin:$$PATH" pytest -n 2 --dist loadfile $(TESTS)

lint: $(READY)
	ruff check .
	ruff format --check .
	mypy
	lint-imports

# Run after changing a public signature or docstring.
docs: $(READY)
	python docs/make_api.py

bench: $(READY) $(PEERS)/.ready
	python benchmarks/run.py $(TOPICS)

# In a downloaded archive, DVC must be told that there is no git.
install: $(READY)
	test -e .git || dvc config --local core.no_scm true

# Run after changing the dependencies in pyproject.toml.
lock: $(READY)
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.lock

# The lock only constrains, so that UV_TORCH_BACKEND=cpu leaves out CUDA.
$(READY): requirements.lock pyproject.toml
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	test -x $(VENV)/bin/uv || $(VENV)/bin/python -m pip install --quiet $$(grep '^uv==' requirements.lock)
	$(VENV)/bin/uv pip install --python $(VENV) --compile-bytecode --constraint requirements.lock \
		--requirement pyproject.toml --group dev
	$(VENV)/bin/uv pip install --python $(VENV) --no-deps --no-build-isolation --editable .
	touch $@

# The peers stay out of dimspot's own environment, whose libraries they use: Ultralytics is AGPL.
$(PEERS)/.ready: benchmarks/peers.txt | $(READY)
	$(VENV)/bin/uv pip install --python $(VENV) --target $(PEERS) --no-deps --requirement benchmarks/peers.txt
	touch $@
