PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP_INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
INSTALLED := $(VENV)/installed
FILESYSTEM_SERVER := $(VENV)/npm/node_modules/.bin/mcp-server-filesystem
NEW_GIT := $(VENV)/tools/bin/git
FORGE_TOOLS := $(abspath $(VENV))/forge-tools

.PHONY: test demo lint shared-checks bench parity generated programs forge-tools workflow-tests

test: $(INSTALLED) programs $(FILESYSTEM_SERVER) $(NEW_GIT) forge-tools
	$(BIN)/pytest -q -n auto --dist loadgroup

demo:
	scripts/install-programs.sh bwrap git
	test -x $(BIN)/agent || { $(PYTHON) -m venv $(VENV) && $(PIP_INSTALL) .; }
	PATH="$(BIN):$$PATH" examples/fix-a-test/demo.sh

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

shared-checks: $(INSTALLED)
	$(BIN)/pytest -q -n auto -m shared

bench: $(INSTALLED) programs
	$(BIN)/python -m tests.bench $(ARGS)

# As root. PARITY_SANDBOX names another backend, and PARITY_BWRAP_FOLDER a folder with another bwrap.
parity: $(INSTALLED) $(VENV)/parity/installed
	PARITY_TOOLS=$(VENV)/parity $(BIN)/pytest -v --tb=short --basetemp /var/tmp/agent-parity tests/parity/compare.py $(ARGS)

$(VENV)/parity/installed: tests/parity/install-tools.sh | $(INSTALLED)
	$< $(abspath $(VENV))/parity

programs:
	scripts/install-programs.sh bwrap firejail git git-lfs rg unshare cc node npm java tesseract

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) '.[dev]'
	touch $@

$(FILESYSTEM_SERVER): | $(INSTALLED) programs
	npm install --prefix $(VENV)/npm --silent --ignore-scripts --no-audit --no-fund \
		@modelcontextprotocol/server-filesystem@2026.8.31

# Debian's git is too old for reftable. Without micromamba, those tests are skipped.
$(NEW_GIT): | $(INSTALLED)
	! command -v micromamba >/dev/null || micromamba create --quiet --yes --prefix $(abspath $(VENV))/tools --channel conda-forge git

forge-tools: | $(INSTALLED) programs
	scripts/install-forge-tools.sh $(FORGE_TOOLS)

# Runs the pipelines that `agent init` writes, under act and gitlab-ci-local, in a network with only loopback.
workflow-tests: forge-tools
	scripts/install-programs.sh ip rsync
	scripts/install-forge-tools.sh $(FORGE_TOOLS) runners
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -q tests/forge/run_workflows.py'

generated: $(INSTALLED)
	$(BIN)/python -m scripts.generate
