PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: test demo check format test-install test-systemd test-chaos test-marathon test-vendors test-mcp test-browser test-workflows test-cluster test-real-model bench bench-cluster chaos constraints clean

# One more worker than cores, since tests wait for processes and disks.
test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --maxprocesses 6 --dist worksteal

demo: $(VENV)/.installed
	@$(BIN)/python docs/demo/demo.py $(if $(filter command line,$(origin MODEL)),"$$MODEL")

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

# Installs a wheel and a git URL into fresh environments. Needs git and a package index.
test-install: $(VENV)/.dev
	$(BIN)/pytest -m install tests/e2e/test_install.py tests/plugins/test_install.py

# Runs the units under a private systemd. Needs root, systemd and bubblewrap.
test-systemd: $(VENV)/.dev
	$(BIN)/pytest -m systemd tests/systemd tests/http

test-chaos: $(VENV)/.installed
	$(BIN)/python -m bench.chaos --kills 25

test-marathon: $(VENV)/.installed
	$(BIN)/python -m bench.marathon

# Installs the four CLIs from npm, and runs them in a network namespace. Needs node and bubblewrap.
test-vendors: $(VENV)/.dev
	$(BIN)/pytest -m vendors tests/vendors

# Installs a real MCP server from npm.
test-mcp: $(VENV)/.dev
	$(BIN)/pytest -m npm tests/mcp

# Needs chromium on PATH.
test-browser: $(VENV)/.dev
	$(BIN)/pytest -m browser tests/console

# Needs actionlint on PATH.
test-workflows: $(VENV)/.dev
	$(BIN)/pytest -m actionlint tests/ci

# Starts PostgreSQL and Temporal on loopback. The first line runs the journal's own users on PostgreSQL.
ON_POSTGRES := $(addprefix tests/journal/test_,contract.py bookkeeping.py deletion.py) tests/children
test-cluster: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 --postgres -m 'not sqlite' $(ON_POSTGRES)
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m cluster tests/cluster

# Needs a llama.cpp launcher: see docs/architecture/development.md.
test-real-model: $(VENV)/.dev
	$(BIN)/pytest -m real_model tests/e2e/test_real_model.py

bench: $(VENV)/.installed
	$(BIN)/python -m bench.compare
	$(BIN)/python -m bench.commands
	$(BIN)/python -m bench.flood

bench-cluster: $(VENV)/.dev
	$(BIN)/python -m bench.cluster

chaos: $(VENV)/.installed
	$(BIN)/python -m bench.chaos --kills 1000 --sandbox bubblewrap --sandbox landlock --sandbox off

# Pins what the environment holds now.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf $(VENV) .venv-peers dist .mypy_cache .ruff_cache .pytest_cache .hypothesis .import_linter_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "agentd needs Python 3.11 or newer; set PYTHON=")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ $(VENV)/.installed
