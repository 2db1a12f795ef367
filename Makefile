# Short names for uv's commands. Where uv is not installed, pip puts it in .uv first.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: book test lint setup lock

book: | $(UV)
	$(UV) run attrlens book $(ARGS)

test: | $(UV)
	$(UV) run pytest $(ARGS)

lint: | $(UV)
	$(UV) run ruff check .
	$(UV) run ruff format --check .
	$(UV) run mypy
	$(UV) run lint-imports

setup: | $(UV)
	$(UV) sync --inexact

lock: | $(UV)
	$(UV) lock $(ARGS)

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet "uv>=0.14,<0.15"
