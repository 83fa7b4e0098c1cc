PYTHON ?= python3
BIN := .venv/bin
TESTS ?= --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-embedded test-fast test-production coverage lint bench

demo: .venv/with-product
	$(BIN)/cardiomine demo

test: lint test-embedded

test-embedded: .venv/with-dev
	$(BIN)/pytest $(TESTS)

test-fast: .venv/with-dev
	$(BIN)/pytest --fast $(TESTS)

coverage: .venv/with-dev
	$(BIN)/pytest --cov --cov-report=term --cov-report=html $(TESTS)

test-production: .venv/with-dev
	$(BIN)/python -m tests.on_production $(TESTS)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-product: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
