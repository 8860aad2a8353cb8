PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check bench

demo: .venv/has-base
	$(BIN)/covey cluster examples/customers.csv

test: .venv/has-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

check: .venv/has-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The two OpenBLAS settings, where a machine has them, slow the peers.
bench: .venv/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
