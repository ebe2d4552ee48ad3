PYTHON ?= python3
VENV ?= .venv
ARGS ?= black-scholes
# Extras to install besides those that tools/extras.py picks for this machine.
EXTRAS ?=

BIN := $(VENV)/bin
comma := ,

PYTEST := -m pytest -n auto --maxprocesses 8 --dist worksteal --benchmark-disable
INSTALLED := $(VENV)/.installed $(addprefix $(VENV)/.installed-,$(subst $(comma), ,$(EXTRAS)))

.PHONY: run contribute test test-slow test-toolchains test-lowest bench peers performance-page lint clean

run: $(INSTALLED)
	$(BIN)/finbench run $(ARGS)

contribute: $(INSTALLED)
	$(BIN)/finbench contribute

test: $(INSTALLED) $(VENV)/.installed-test
	$(BIN)/python $(PYTEST) -m "not slow and not toolchain"

test-slow: $(INSTALLED) $(VENV)/.installed-test
	$(BIN)/python $(PYTEST) -m "slow and not toolchain"

test-toolchains: $(INSTALLED) $(VENV)/.installed-test
	$(BIN)/python $(PYTEST) -m toolchain

# In an environment of its own, with each dependency at the lowest version that pyproject.toml allows. One validated run of
# every benchmark stands for the tests of the kernels' accuracy.
test-lowest:
	$(PYTHON) -m venv $(VENV)/lowest
	$(PYTHON) tools/lowest_versions.py > $(VENV)/lowest/constraints.txt
	$(VENV)/lowest/bin/python -m pip install --quiet -c $(VENV)/lowest/constraints.txt --editable ".[pocl,test]"
	FINBENCH_SAMPLING_SECONDS=0.02 $(VENV)/lowest/bin/finbench run all --backend all,numpy --results $(VENV)/lowest/results \
		--size 500 --set steps=20 --set assets=2 --set trades=100 --set factors=100
	$(VENV)/lowest/bin/python $(PYTEST) -m "not slow and not toolchain" --ignore tests/kernels --ignore tests/engine/test_tolerances.py

bench: $(INSTALLED) $(VENV)/.installed-test
	$(BIN)/python -m pytest tests/benchmarks --benchmark-columns=median,min,iqr,rounds --benchmark-name=short $(BENCH_ARGS)

peers: $(INSTALLED) $(VENV)/.installed-test
	$(BIN)/python -m peers

performance-page: $(VENV)/.installed
	$(BIN)/python tools/performance_page.py

lint: $(INSTALLED) $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/typecheck.py
	$(BIN)/lint-imports --no-cache

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) tools/extras.py > /dev/null
	$(PYTHON) -m venv $(VENV)
	@echo "Installing finbench and its dependencies into $(VENV)."
	$(BIN)/python -m pip install --quiet --editable ".[$$($(PYTHON) tools/extras.py)]"
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
