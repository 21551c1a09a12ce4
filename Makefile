PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: run test experiments lint check export lab

run: $(VENV)/.has-package  ## Predict winter flight times from summer ones
	$(BIN)/python -m imp_nb

test: $(VENV)/.has-dev  ## Run tests/ and every notebook
	$(BIN)/python -m pytest -n auto --dist loadgroup

experiments: $(VENV)/.has-package  ## The paper's experiments; DATASETS=5 is a short run that stores nothing
	$(BIN)/python benchmarks/experiments.py $(if $(DATASETS),--datasets $(DATASETS))

lint: $(VENV)/.has-dev  ## ruff on everything, mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(VENV)/.has-dev $(VENV)/.has-lab  ## Open the notebooks
	$(BIN)/jupyter lab nbs

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-package: $(VENV)/pyvenv.cfg settings.ini setup.py
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: $(VENV)/pyvenv.cfg settings.ini setup.py
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
