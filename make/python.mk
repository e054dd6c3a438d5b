PYTHON ?= python3
VENV := $(TOOLS)/venv

.PHONY: python-tools lint-python test-launcher test-install wheel bench-launcher

python-tools: $(VENV)/installed

$(VENV)/installed: launcher-py/requirements-dev.txt
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement $<
	touch $@

lint-python: python-tools
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

test-launcher: python-tools
	$(VENV)/bin/pytest launcher-py/tests/unit

test-install: python-tools
	$(VENV)/bin/pytest launcher-py/tests/install

wheel: python-tools
	$(VENV)/bin/python -m build --wheel --no-isolation

bench-launcher: python-tools
	$(VENV)/bin/python launcher-py/tests/benchmark.py
