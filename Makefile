PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install constraints

demo: install
	$(BIN)/softgauge demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@# The import linter needs the package laid out as it is installed.
	rm -rf build/lint && mkdir -p build/lint && cp -R softgauge build/lint && cp -R flows tasks schemas build/lint/softgauge
	cd build/lint && ../../$(BIN)/lint-imports --no-logo --no-cache ../../pyproject.toml

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

constraints:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt
