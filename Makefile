# `make demo` and `make test` each do all of their own set-up, in .venv.

PYTHON ?= python3
# The build of torch that the figures in docs/ were measured with. `make demo TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0

BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.package
	$(BIN)/deixis demo

test: .venv/.tools
	$(BIN)/pytest

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.package: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install "$(TORCH)" --editable .
	touch $@

.venv/.tools: .venv/.package
	$(BIN)/python -m pip install "$(TORCH)" --editable ".[train,llm,web,ray]" --group dev
	touch $@
