PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Without a GPU, ask for the release that is tested on CPUs, so that pip can take its CPU build.
TORCH ?= $(if $(shell command -v nvidia-smi),torch,torch==2.13.0)

.PHONY: install demo test lint

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/hybridmt demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
