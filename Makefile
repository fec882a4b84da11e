PYTHON ?= python3
BIN := .venv/bin
# Most of the time goes to compiling, which keeps one core busy.
PARALLEL := --numprocesses 2 --dist loadfile

# `demo` and `gpu` use the jaxts that PYTHON already has, as from a wheel, and then install nothing.
# If it has none, they use .venv. PYTHONSAFEPATH keeps this folder's jaxts from hiding that one.
INSTALLED := $(shell $(PYTHON) -P -c "import jaxts" 2>/dev/null && echo yes)
RUN := PYTHONSAFEPATH=1 $(if $(INSTALLED),$(PYTHON),$(BIN)/python)
PEERS := .venv/installed-$(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda || echo torch)

.PHONY: demo gpu test test-all lint

demo: $(if $(INSTALLED),,.venv/installed)
	$(RUN) -m train.rca

# A wheel has no benchmarks, so a link puts them on the path without the rest of this folder.
gpu: $(if $(INSTALLED),,$(PEERS))
	mkdir -p build/path && ln -sfn ../../benchmarks build/path/benchmarks
	PYTHONPATH="$(CURDIR)/build/path$${PYTHONPATH:+:$$PYTHONPATH}" $(RUN) -m benchmarks.gpu $(PARTS)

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

.venv/installed-cuda: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[cuda,torch]"
	touch $@
