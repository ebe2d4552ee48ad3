PYTHON ?= python3
VENV ?= .venv
ARGS ?= black-scholes
# Extras to install besides those that tools/extras.py picks for this machine.
EXTRAS ?=

BIN := $(VENV)/bin
comma := ,

.PHONY: run test test-toolchains bench peers performance-page lint clean

run: $(VENV)/.installed
	$(BIN)/finbench run $(ARGS)

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal --benchmark-disable -m "not toolchain"

test-toolchains: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal --benchmark-disable -m toolchain

bench: $(VENV)/.installed-test
	$(BIN)/python -m pytest tests/benchmarks --benchmark-columns=median,min,iqr,rounds --benchmark-name=short $(BENCH_ARGS)

peers: $(VENV)/.installed-test
	$(BIN)/python -m peers

performance-page: $(VENV)/.installed
	$(BIN)/python tools/performance_page.py

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/typecheck.py

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) tools/extras.py > /dev/null
	$(PYTHON) -m venv $(VENV)
	@echo "Installing finbench and its dependencies into $(VENV)."
	$(BIN)/python -m pip install --quiet --editable ".[$$($(PYTHON) tools/extras.py)$(if $(EXTRAS),$(comma)$(EXTRAS))]"
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
