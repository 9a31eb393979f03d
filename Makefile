PYTHON ?= python3
# Tests against real programs mostly wait, so two cores keep four workers busy.
WORKERS ?= 4
BIN := .venv/bin

.PHONY: faults demo test quick lint

demo: .venv/installed-chart
	$(BIN)/python -m reconciler simulate

test: lint
	$(BIN)/pytest --numprocesses=$(WORKERS) --dist=loadgroup

quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 -m "not real"

# `make faults SEEDS=500` for fewer.
faults: .venv/installed-dev
	$(BIN)/python -m tests.faults $(SEEDS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tidepool needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
