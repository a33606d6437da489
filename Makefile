# `make compare` runs the main job and `make test` runs every check. Both set up .venv first.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
MODULES := .venv/modules-$(firstword $(shell find src -name '*.py' | sort | cksum))
BUILD_INPUTS := pyproject.toml constraints.txt CMakeLists.txt $(wildcard csrc/*) $(MODULES)
BIOME_VERSION := 2.6.11
BIOME := .venv/biome-$(BIOME_VERSION)/node_modules/.bin/biome

.PHONY: compare test lint pytest installs neon sanitize bench catalogue interface figures guide

compare: .venv/installed
	$(BIN)/regard compare $(ARGS)

# The linters need one core, so they run beside the tests.
test: .venv/installed-test $(BIOME)
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: .venv/installed-test $(BIOME)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIOME) check --error-on-warnings
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# The last commit as a wheel, an sdist, a git URL, and with no compiler, each in a fresh venv.
installs:
	$(PYTHON) scripts/check_installs.py $(ARGS)

# The kernels' tests on NEON under qemu, and under AddressSanitizer and UBSan.
neon: .venv/installed-test
	$(BIN)/python scripts/check_kernels.py neon $(ARGS)

sanitize: .venv/installed-test
	$(BIN)/python scripts/check_kernels.py sanitize $(ARGS)

bench: .venv/installed
	$(BIN)/regard bench

# docs/catalogue.md, docs/commands.md, and the names that the shell completes.
catalogue: .venv/installed
	$(BIN)/python scripts/catalogue.py
	$(BIN)/python scripts/commands.py

# Records new public names and flags in tests/interface.toml, which later versions must keep.
interface: .venv/installed
	$(BIN)/python -m tests.interface

# The pictures in docs/guide.md, as the viewer saves them. It needs chromium.
guide: .venv/installed-test
	$(BIN)/python scripts/guide.py

# The runs behind docs/results.md. DATA holds a folder for each public set that it names.
DATA ?= data
figures: .venv/installed
	PATH="$(abspath $(BIN)):$$PATH" scripts/figures.sh $(DATA)

# PyTorch goes in first and alone, so that no other package chooses its build.
.venv/installed: $(BUILD_INPUTS)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch
	$(PIP) --editable .
	touch $@

# The editable install records where each module lies, so it is made again when that changes.
$(MODULES):
	mkdir -p .venv && rm -f .venv/modules-* && touch $@

.venv/installed-test: .venv/installed
	$(PIP) $$($(BIN)/python -c "import tomllib; \
		print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['test'])")
	touch $@

# Biome lints and formats the pages' scripts and styles.
$(BIOME): | .venv/installed
	npm install --silent --prefix .venv/biome-$(BIOME_VERSION) @biomejs/biome@$(BIOME_VERSION)
