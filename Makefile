PYTHON ?= python3
VENV ?= .venv
QUARTO ?= quarto
BIN := $(abspath $(VENV))/bin

.PHONY: run test experiments lint export check outputs docs serve lab test-browser test-install test-lowest help

run: $(VENV)/.has-package  ## Predict winter flight times from summer ones
	$(BIN)/python -m imp_nb

# pytest already runs one worker a core, so more threads in each would only compete.
test: $(VENV)/.has-dev  ## Run tests/ and every notebook
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist loadgroup

experiments: $(VENV)/.has-package  ## The paper's experiments; DATASETS=5 is a short run that stores nothing
	$(BIN)/python benchmarks/experiments.py $(if $(DATASETS),--datasets $(DATASETS))

lab: $(VENV)/.has-dev $(VENV)/.has-lab  ## Open the notebooks
	$(BIN)/jupyter lab nbs

export: $(VENV)/.has-dev  ## Write imp_nb/ and README.md from the notebooks, and remove modules that have none
	$(BIN)/python -m tools.export

outputs: $(VENV)/.has-dev  ## Run the notebooks NB="nbs/..." (by default all) and save their outputs
	$(BIN)/python -m tools.outputs $(NB)

check: lint  ## Lint; fail if imp_nb/ or README.md is out of step, or a public call does not say what it returns
	$(BIN)/python -m tools.export --check
	$(BIN)/python -m tools.figures
	$(BIN)/python -m tools.reference

lint: $(VENV)/.has-dev  ## ruff on everything; mypy and the import contracts on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev  ## Build the site in _docs/ and check it (needs Quarto)
	@$(QUARTO) --version >/dev/null || { echo "The site needs Quarto: see https://quarto.org or conda-forge."; exit 1; }
	$(BIN)/python -m tools.pages
	$(QUARTO) render _proc
	rm -rf _docs && mv _proc/_site _docs
	$(BIN)/python -m tools.search
	$(BIN)/python -m tools.check_site

serve:  ## Show the built site at http://127.0.0.1:8000, where its search works
	$(PYTHON) -m http.server --bind 127.0.0.1 --directory _docs 8000

test-browser: $(VENV)/.has-dev $(VENV)/.has-browser docs  ## Drive the site, and the notebooks as users install them, in Chromium
	$(PYTHON) -m venv --clear build/lab
	build/lab/bin/python -m pip install --quiet ".[lab]"
	BROWSER_TESTS=1 $(BIN)/python -m pytest tests/package/test_browser.py

test-install: $(VENV)/.has-dev  ## Install from a wheel and from a git URL, and run the README's examples
	INSTALL_TESTS=1 $(BIN)/python -m pytest tests/package/test_install.py

test-lowest:  ## Run tests/ on the oldest versions that settings.ini allows
	$(PYTHON) -m venv --clear build/lowest
	$(PYTHON) -m tools.lowest > build/lowest/constraints.txt
	build/lowest/bin/python -m pip install --quiet --constraint build/lowest/constraints.txt --editable ".[test]"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 build/lowest/bin/python -m pytest -n auto --dist loadgroup \
		--ignore tests/package/test_notebooks.py --ignore tests/package/test_tools.py

help:  ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-package: $(VENV)/pyvenv.cfg settings.ini setup.py
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: $(VENV)/pyvenv.cfg settings.ini setup.py
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
