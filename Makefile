# `make demo` and `make test` each do all of their own set-up, in .venv.

PYTHON ?= python3
# The build of torch that the figures in docs/ were measured with. `make demo TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0

BIN := .venv/bin

PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test quick test-other-cpu floors lint

demo: .venv/.package
	$(BIN)/deixis demo

test: .venv/.tools
	$(PYTEST)

# The tests that need no weights.
quick: .venv/.tools
	$(PYTEST) -m "not slow"

# The networks' answers as the other kind of x86 CPU computes them: in bfloat16, or in int8.
test-other-cpu: .venv/.tools
	$(PYTEST) -m answers --other-cpu

# Accuracy on held-out data, in a few minutes: make floors DATA=FOLDER
floors: .venv/.package
	$(BIN)/python benchmarks/floors.py $(DATA)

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
