# Every target sets up what it needs in .venv. Choose an interpreter with `make PYTHON=python3.13 ...`.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: study test lint paper benchmarks

study: .venv/study.installed
	$(BIN)/rlassay study --out out/study

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --quiet

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

paper: .venv/study.installed
	$(BIN)/python -m paper

benchmarks: .venv/study.installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rlassay needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/study.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[study]"
	@touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[study,logs,cluster,dev]"
	@touch $@ .venv/study.installed
