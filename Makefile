PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
# A GPU host that has its own torch runs the GPU targets from source: make test-gpu GPU_PYTHON=python3
GPU_PYTHON ?= $(BIN)/python
GPU_INSTALL := $(if $(filter $(BIN)/python,$(GPU_PYTHON)),install-dev)

.PHONY: install install-dev quickstart test test-slurm test-gpu lint frontend lint-frontend bench bench-gpu docs site

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

# Creates the environment, or recreates one that has another Python version.
$(VENV)/.python-$(PYTHON_VERSION):
	@$(PYTHON) -c '' 2>/dev/null || { \
	  echo "audiofew needs Python $(PYTHON_VERSION), but $(PYTHON) was not found."; \
	  echo "Install it from https://www.python.org/downloads/ or with 'uv python install $(PYTHON_VERSION)',"; \
	  echo "or name its executable: make PYTHON=/path/to/python$(PYTHON_VERSION)"; \
	  exit 1; } >&2
	grep -qsE '^version(_info)? = $(PYTHON_VERSION)' $(VENV)/pyvenv.cfg || $(PYTHON) -m venv --clear $(VENV)
	touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.python-$(PYTHON_VERSION)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.python-$(PYTHON_VERSION)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed

quickstart: install
	$(BIN)/audiofew fit --config experiments/quickstart.yaml

test: install-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal

test-slurm: install-dev
	tests/slurm.sh $(BIN)/python -m pytest -m slurm

test-gpu: $(GPU_INSTALL)
	$(GPU_PYTHON) -m pytest -m gpu --confcutdir=tests/gpu tests/gpu

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Only these targets need Node.js: the bundle in audiofew/web/static is committed.
frontend/node_modules/.package-lock.json: frontend/package-lock.json
	npm --prefix frontend ci --no-audit --no-fund

frontend: frontend/node_modules/.package-lock.json
	npm --prefix frontend run build

lint-frontend: frontend/node_modules/.package-lock.json
	npm --prefix frontend run check
	npm --prefix frontend run build -- --outDir dist
	diff --recursive --brief frontend/dist audiofew/web/static || { echo "The bundle is outdated: run make frontend." >&2; exit 1; }

# The compared libraries are pinned, and installed without their dependencies, which the benchmarks do not use.
bench: install-dev
	$(BIN)/python -m pip install --quiet --no-deps -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ONLY)

bench-gpu: $(GPU_INSTALL)
	$(GPU_PYTHON) -m benchmarks.gpu

docs: install-dev
	$(BIN)/python docs/update_tables.py

site: install-dev
	$(BIN)/mkdocs build
