PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
PYTEST := pytest -q -n 2 --dist loadfile
DEFAULT_SUITE := not cluster and not browser and not docs

.PHONY: env demo test test-docs test-browser test-install lint format lock bench

env: .venv/.installed

$(UV):
	@$(PYTHON) -m venv .tools/uv || { \
	  echo "'$(PYTHON) -m venv' failed. On Debian or Ubuntu, install python3-venv."; \
	  echo "With pyenv, run 'pyenv install 3.10'. Then run make again."; exit 1; }
	.tools/uv/bin/python -m pip install --quiet uv

.venv/.installed: requirements/estimator.txt setup.py pyproject.toml | $(UV)
	@$(UV) venv --quiet --allow-existing --python 3.10 .venv || { \
	  echo "Python 3.10 was not found and could not be fetched; TFX 1.15 needs it."; \
	  echo "Install it ('pyenv install 3.10', or your system's python3.10 package),"; \
	  echo "put it on PATH and run make again."; exit 1; }
	@$(UV) pip install --quiet --python .venv --compile-bytecode -r requirements/estimator.txt -e . \
	  || { echo "Installing failed. If it was in building pyfarmhash, which TFX needs and which has"; \
	  echo "no wheel, install a C++ compiler and Python 3.10's headers, and run make again."; exit 1; }
	@touch $@

demo: env
	$(BIN)/adanet-tfx run --config examples/taxi.yaml --root build/demo \
	  --data "$$($(BIN)/python examples/taxi_data.py)"

test: env
	$(BIN)/$(PYTEST) -m "$(DEFAULT_SUITE)"

test-docs: env
	$(BIN)/pytest -q -n 2 -m docs tests/test_docs.py

test-browser: env
	$(BIN)/pytest -q -m browser

FROM ?= wheel
INSTALLER ?= uv

test-install: env
	.ci/install-check $(FROM) $(INSTALLER)

BENCHMARKS ?= same_search keras_peers long_search whole_pipeline evaluator ingest awkward_tables \
  candidate_kinds many_spans start_up retraining kills round_robin large_table

# TABLES names a folder of tables, as benchmarks/tables.py describes, to measure quality too.
bench: env
	@set -e; for name in $(BENCHMARKS); do echo "## $$name"; $(BIN)/python -m benchmarks.$$name; done
	$(if $(TABLES),$(BIN)/python -m benchmarks.tables "$(TABLES)")

# mypy cannot follow package_dir, so it reads the package through links in the installed layout.
lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@rm -rf build/typed && mkdir -p build/typed/adanet_tfx
	@ln -s "$(CURDIR)"/src/adanet_tfx/* "$(CURDIR)"/components "$(CURDIR)"/pipelines build/typed/adanet_tfx
	MYPYPATH=build/typed $(BIN)/mypy -p adanet_tfx

format: env
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

LOCK := $(UV) pip compile --quiet --no-annotate --no-header setup.py requirements/dev.in

lock: | $(UV)
	$(LOCK) --python 3.10 -o requirements/estimator.txt
	$(LOCK) --python-version 3.13 --python-platform x86_64-manylinux_2_39 -o requirements/current.txt

-include mk/*.mk
