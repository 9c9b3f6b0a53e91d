PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The demo's sample is copied at install time, so a change to it installs again.
SAMPLE := capgate.lock examples/shop.sql $(wildcard manifests/*.yaml policies/*.yaml)

.PHONY: demo test soak check bench clean

demo: $(INSTALLED)
	@if [ -t 0 ]; then $(BIN)/capgate demo; else $(BIN)/capgate demo --yes; fi

test: $(INSTALLED)-dev
	$(BIN)/pytest

# The long forms. SOAK_SCALE=0.1 runs a tenth of the load.
soak: $(INSTALLED)-dev
	SOAK=1 $(BIN)/pytest $$(grep -lrE --include='test_*.py' 'SOAK|support\.soaking' tests | sort)

check: $(INSTALLED)-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)-dev
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt $(SAMPLE) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

$(INSTALLED)-dev: pyproject.toml constraints.txt $(SAMPLE) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $(INSTALLED) $@
