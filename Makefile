PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.ready
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: repro test lint bench install lock

repro: $(READY)
	test -e .git || dvc config --local core.no_scm true
	dvc repro

test: $(READY)
	pytest -n 2 --dist loadfile

lint: $(READY)
	ruff check .
	ruff format --check .
	mypy
	lint-imports

bench: $(READY)
	python benchmarks/run.py

install: $(READY)

# Run after changing the dependencies in pyproject.toml.
lock: $(READY)
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock

$(READY): requirements.lock pyproject.toml
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	test -x $(VENV)/bin/uv || $(VENV)/bin/python -m pip install --quiet $$(grep '^uv==' requirements.lock)
	$(VENV)/bin/uv pip install --python $(VENV) --compile-bytecode --requirement requirements.lock
	$(VENV)/bin/uv pip install --python $(VENV) --no-deps --no-build-isolation --editable .
	touch $@
