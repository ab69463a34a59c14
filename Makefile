# Needs only Python 3.11 or later. All that it installs goes into .venv/ and .tools/.
PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin
# --frozen installs exactly what uv.lock says; --inexact leaves alone whatever else is there.
SYNC := $(UV) sync --frozen --inexact --compile-bytecode --quiet

.PHONY: help demo test lint format cluster bench soak install

help: ## List these targets
	@awk -F':.*## ' '/^[a-z]+:.*## / {printf "make %-8s %s\n", $$1, $$2}' Makefile

demo: | $(UV) .venv ## Schedule sample pods on a sample cluster held in memory
	@$(SYNC) --no-dev
	$(BIN)/hami-extender demo

test: lint ## Run every check and test; ARGS=... goes to pytest
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup $(ARGS)

lint: install ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install ## Format the code, and mend what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

cluster: install ## Run a throwaway cluster with simulated GPU nodes, until Ctrl-C
	$(BIN)/python -m scripts.cluster $(ARGS)

bench: install ## Measure speed and memory; PEER=path/to/scheduler measures HAMi too
	$(BIN)/python -m scripts.bench $(if $(PEER),--peer "$(PEER)") $(ARGS)

soak: install ## Run 20,000 pods through their lives, and look for leaks
	$(BIN)/python -m scripts.soak $(ARGS)

install: | $(UV) .venv ## Install the project and its development tools into .venv/
	@$(SYNC)

.venv: | $(UV)
	$(UV) venv --quiet --python $(PYTHON) .venv

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv
