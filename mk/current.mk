# The current stack: TFX 1.21, TensorFlow 2.21, Keras 3 and NumPy 2, in .venv-current.
NEW := .ci/new-glibc

.PHONY: env-current test-current

env-current: .venv-current/.installed

.venv-current/.installed: requirements/current.txt setup.py pyproject.toml | $(UV)
	$(NEW) $(UV) venv --quiet --allow-existing --python 3.13 .venv-current
	$(NEW) $(UV) pip install --quiet --python .venv-current --compile-bytecode \
	  -r requirements/current.txt -e .
	@touch $@

test-current: env-current
	$(NEW) .venv-current/bin/$(PYTEST) -m "$(DEFAULT_SUITE)"
