VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: help install demo test lint bench chaos soak

help:
	@echo "make demo     run the refund flow, kill its worker, and see it pay once"
	@echo "make test     run the tests, on real Temporal and Postgres"
	@echo "make lint     check the format, the types and the import layers"
	@echo "make bench    time Perdure beside LangGraph, DBOS and Temporal"
	@echo "make chaos    put 1,000 runs through crashes and outages; make soak watches memory for 20 minutes"
	@echo "make install  only build $(VENV), which the others do when they need to"

install: $(READY)

demo: $(READY)
	@$(BIN)/perdure demo

test: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(READY)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-peers
	$(BIN)/uv pip install --quiet --python .venv-peers -c constraints.txt -e . -r benchmarks/requirements.txt
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-agents
	$(BIN)/uv pip install --quiet --python .venv-agents -r benchmarks/requirements-agents.txt
	.venv-peers/bin/python -m benchmarks $(ARGS)

chaos: $(READY)
	$(BIN)/python -m tests.chaos

soak: $(READY)
	$(BIN)/python -m tests.chaos --soak 20

$(READY): pyproject.toml constraints.txt .python-version
	@$(PYTHON) --version 2>/dev/null | grep -qF 'Python $(VERSION).' || { \
		echo "Perdure needs Python $(VERSION), and '$(PYTHON) --version' says: $$($(PYTHON) --version 2>&1)"; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=/usr/local/bin/python$(VERSION)"; exit 1; } >&2
	@echo "Installing Perdure in $(VENV). This takes a minute or two, once."
	@[ ! -x $(BIN)/python ] || $(BIN)/python --version | grep -qF 'Python $(VERSION).' || { \
		echo "$(VENV) has another Python than $(VERSION). Remove that folder, and try again."; exit 1; } >&2
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv $(VENV) || { \
		echo "$(PYTHON) can't make a virtual environment. On Debian or Ubuntu, install python$(VERSION)-venv."; exit 1; } >&2
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev,local-model]'
	@touch $@
