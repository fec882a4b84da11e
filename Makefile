PYTHON ?= python3
BIN := .venv/bin
# Most of the time goes to compiling, which keeps one core busy.
PARALLEL := --numprocesses 2 --dist loadfile

# `demo` and `gpu` use the jaxts that PYTHON already has, as from a wheel, and then install nothing.
# If it has none, they use .venv. PYTHONSAFEPATH keeps this folder's jaxts from hiding that one.
INSTALLED := $(shell $(PYTHON) -P -c "import importlib.metadata as m; m.version('jaxts-uda')" 2>/dev/null && echo yes)
RUN := PYTHONSAFEPATH=1 $(if $(INSTALLED),$(PYTHON),$(BIN)/python)
PEERS := .venv/installed-$(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda || echo torch)
COMPILER := $(if $(filter Linux,$(shell uname)),.venv/installed-compiler)

.PHONY: demo gpu test test-all lint

demo: $(if $(INSTALLED),,.venv/installed)
	$(RUN) -m train.rca

# A wheel has no benchmarks, so a link puts them on the path without the rest of this folder.
gpu: $(if $(INSTALLED),,$(PEERS))
	mkdir -p build/path && ln -sfn ../../benchmarks build/path/benchmarks
	PYTHONPATH="$(CURDIR)/build/path$${PYTHONPATH:+:$$PYTHONPATH}" $(RUN) -m benchmarks.gpu $(PARTS)

test: .venv/installed
	$(BIN)/python -m pytest -m "not extended" $(PARALLEL)

test-all: test .venv/installed-torch $(COMPILER)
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

# XLA's GPU compiler needs no GPU, and few of CUDA's packages. It is kept off the path, where it
# would make JAX look for a GPU.
.venv/installed-compiler: .venv/installed
	version=$$($(BIN)/python -c "import jaxlib; print(jaxlib.__version__)") && \
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv/cuda-compiler \
		jax-cuda13-pjrt==$$version jax-cuda13-plugin==$$version \
		"nvidia-cuda-nvcc==13.*" "nvidia-nvvm==13.*"
	touch $@
