PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check install --quiet
PEERS := build/peers
SITE := -c 'import site; print(site.getsitepackages()[0])'
BENCH := $(if $(DATA),--data $(DATA)) $(if $(SCALE),--scale $(SCALE)) $(if $(ROUNDS),--rounds $(ROUNDS))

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

# Quix Streams wants older packages than .venv has, so the peers get an environment on top of it.
$(PEERS)/installed: .venv/installed benchmarks/requirements.txt
	$(BIN)/python -m venv --clear --without-pip $(PEERS)
	echo "import site; site.addsitedir('$$($(BIN)/python $(SITE))')" > "$$($(PEERS)/bin/python $(SITE))/wenliu.pth"
	$(PEERS)/bin/python -m pip --disable-pip-version-check install --quiet --no-warn-conflicts --requirement benchmarks/requirements.txt
	touch $@

# `make bench DATA=DIR` uses real texts in place of the built-in ones, and scores the models too.
bench: $(PEERS)/installed
	OMP_NUM_THREADS=1 $(PEERS)/bin/python -m benchmarks $(BENCH) $(if $(WORK),--work $(WORK))
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.streams $(BENCH)

bench-http: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.serving

schemas: setup
	$(BIN)/python -m wenliu.schemas.json_schemas

include helm/check.mk
