PYTHON ?= python3
BIN := .venv/bin
EXTRAS := arabic,dask,deep,postgres,dev
UV := $(shell command -v uv || echo $(BIN)/uv)
# An editable install links each source file, so adding or removing one calls for another.
SOURCES := $(shell find src/textmill flows tasks expectations -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)
INSTALLED := .venv/installed-$(SOURCES)

.PHONY: setup demo test integration lint constraints

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(UV) || $(BIN)/python -m pip install --quiet uv
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt \
		--reinstall-package textmill --editable '.[$(EXTRAS)]'
	rm -f .venv/installed-* && touch $@

demo: setup
	$(BIN)/textmill train examples/support-messages.yaml
	$(BIN)/textmill predict support --explain "I was charged twice for the same order"

# By default, xdist runs the files with the fewest tests last. Here those are the slowest, so one
# core would finish alone.
test: setup
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

integration: setup
	$(BIN)/pytest -m integration

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p textmill
	$(BIN)/lint-imports

constraints:
	$(UV) pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
