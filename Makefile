PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: book test lint setup

book: $(READY)
	$(BIN)/attrlens book $(ARGS)

test: $(READY)
	$(BIN)/pytest -m "not site" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
