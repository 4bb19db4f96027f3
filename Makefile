# Each target installs what it needs into .venv, once.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test test-processors test-bounds test-engines lint docs bench

demo: $(VENV)/.base
	$(BIN)/python docs/examples/demo.py

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --dist worksteal

# Vector code that suits one processor can abort the compiler on another. This needs x86-64.
test-processors: $(VENV)/.test
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= $(BIN)/python -m pytest -n auto tests/kernels/test_widths.py
	NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES= $(BIN)/python -m pytest -n auto tests/kernels/test_widths.py

# Every kernel is compiled afresh for this, with a check of each index.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -n auto -k "not cannot_change or chunks" \
		tests/kernels/test_kernels.py tests/files/test_shortcuts.py \
		tests/inputs/test_bad_input.py tests/accumulators/test_laws.py

# These also need Java 17 or later, promtool, SeaweedFS and Chromium.
test-engines: $(VENV)/.engines
	$(BIN)/python -m pytest tests/engines

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning fails the build, such as one about a broken link. The site goes in build/site.
docs: $(VENV)/.docs
	$(BIN)/python docs/write_commands.py
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet docs build/site

bench: $(VENV)/.bench
	$(BIN)/python -m bench $(SECTIONS)

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable .
	touch $@

# PyTorch goes in first, so that no other package picks a build of it.
$(VENV)/.test $(VENV)/.engines $(VENV)/.bench: $(VENV)/.tensors

$(addprefix $(VENV)/.,tensors test engines lint docs bench): $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --group $*
	touch $@
