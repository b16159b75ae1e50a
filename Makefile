PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check install --quiet

.PHONY: setup demo test lint bench bench-http schemas

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt tests/requirements.txt
	$(PYTHON) -m venv .venv
	$(PIP) --constraint constraints.txt --editable ".[local,train,data,dev]"
	$(PIP) --no-deps --requirement tests/requirements.txt
	@# Only its binaries are used. Where it does not fit, the models run in-process.
	-! $(BIN)/pip debug --verbose 2>/dev/null | grep -q manylinux_2_35 || $(PIP) --no-deps nvidia-pytriton==0.7.0
	touch $@

demo: setup
	@$(BIN)/wenliu demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Most stream tests wait on timeouts, so there are more processes than a small machine has cores.
test: lint
	$(BIN)/pytest --ignore=tests/deploy --numprocesses=4 --dist=loadfile

# `make bench DATA=DIR` uses the public test sets in place of the built-in texts.
bench: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.streams $(if $(DATA),--data $(DATA))

bench-http: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.serving

schemas: setup
	$(BIN)/python -m wenliu.schemas.json_schemas

include helm/check.mk
