PYTHON ?= python3
BIN := .venv/bin
# Most of the time goes to compiling, which keeps one core busy.
PARALLEL := --numprocesses 2 --dist loadfile

.PHONY: demo test test-all lint

demo: .venv/installed
	$(BIN)/python -m train.rca

test: .venv/installed
	$(BIN)/python -m pytest -m "not extended" $(PARALLEL)

test-all: test .venv/installed-torch
	$(BIN)/python -m pytest -m extended $(PARALLEL)

lint: .venv/installed-torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

.venv/installed-torch: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[onnx,torch]" "torch==2.13.0"
	touch $@
