PYTHON ?= python3
VENV := $(TOOLS)/venv
PYTHON_REQUIREMENTS := launcher-py/requirements-dev.txt
# Named for the requirements' content, because a checkout renews their date.
VENV_STAMP := $(VENV)/installed-$(firstword $(shell cksum $(PYTHON_REQUIREMENTS)))
INSTALLERS := $(TOOLS)/installers
INSTALLER_REQUIREMENTS := launcher-py/requirements-installers.txt
INSTALLERS_STAMP := $(INSTALLERS)/installed-$(firstword $(shell cksum $(INSTALLER_REQUIREMENTS)))

.PHONY: python-tools lint-python test-launcher test-install test-install-cli test-installers wheel bench-launcher

python-tools: $(VENV_STAMP)

$(VENV_STAMP):
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement $(PYTHON_REQUIREMENTS)
	touch $@

$(INSTALLERS_STAMP):
	$(PYTHON) -m venv --clear $(INSTALLERS)
	$(INSTALLERS)/bin/python -m pip install --quiet --requirement $(INSTALLER_REQUIREMENTS)
	touch $@

lint-python: python-tools
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

test-launcher: python-tools
	$(VENV)/bin/pytest launcher-py/tests/unit

# In two halves, so that `make test` can run them side by side.
test-install: test-install-cli test-installers

test-install-cli: python-tools
	$(VENV)/bin/pytest launcher-py/tests/install/test_install.py

test-installers: python-tools $(INSTALLERS_STAMP)
	$(VENV)/bin/pytest launcher-py/tests/install/test_installers.py

wheel: python-tools
	$(VENV)/bin/python -m build --wheel --no-isolation

bench-launcher: python-tools
	PYTHONPATH=launcher-py/src $(VENV)/bin/python launcher-py/tests/benchmark.py
