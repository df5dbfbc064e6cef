PYTHON ?= python3
VENV ?= .venv
NOTEBOOK_FLAGS ?= --inplace
BIN := $(VENV)/bin
# The two workers may share a GPU, so neither takes its memory in advance.
PYTEST := XLA_PYTHON_CLIENT_PREALLOCATE=false $(BIN)/python -m pytest -q -n 2 --dist worksteal

.PHONY: demo test test-slow check-gpu lint notebooks api bench bench-scripts

demo: $(VENV)/.has-base
	$(BIN)/jaxlasso demo

test: $(VENV)/.has-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.has-dev
	$(PYTEST) -m slow

# In an environment of its own, since JAX complains of its CUDA plugin wherever there is no card.
check-gpu:
	$(MAKE) VENV=$(VENV)/check-gpu $(VENV)/check-gpu/.has-check-gpu
	$(VENV)/check-gpu/bin/python -m bench.check_gpu $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebooks: $(VENV)/.has-notebooks
	PATH="$(abspath $(BIN)):$$PATH" jupyter execute $(NOTEBOOK_FLAGS) notebooks/*.ipynb

api: $(VENV)/.has-dev
	$(BIN)/python docs/make_api.py

# make bench ARGS="--data FOLDER --adelie-python PATH"
bench: $(VENV)/.has-bench
	$(BIN)/python -m bench $(ARGS)

# make bench-scripts ARGS="--adelie-python PATH"
bench-scripts: $(VENV)/.has-bench
	$(BIN)/python -m bench.scripts $(ARGS)

$(VENV)/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".$(if $(filter base,$*),,[$*])"
	touch $@
