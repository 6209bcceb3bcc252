# The official Python clients of MCP and A2A, against `remit mcp` and `remit serve`.

EDGE_ENV := $(CARGO_TARGET_DIR)/edge-clients
export REMIT_EDGE_PYTHON := $(EDGE_ENV)/bin/python

.PHONY: test-edge lint-edge

test-edge: wasm-target $(EDGE_ENV)/installed
	cargo test --locked -- --ignored edge::official

# That runs the ignored tests too.
test-postgres: $(EDGE_ENV)/installed

lint: lint-edge
lint-edge: $(PYTHON_ENV)/installed
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check tests/edge/python

$(EDGE_ENV)/installed: tests/edge/python/requirements.txt
	python3 -m venv $(EDGE_ENV)
	$(EDGE_ENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
