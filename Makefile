# Needs rustup, a C compiler and make. The tests also need Python 3 and openssl, and `bench` Node.js 26 and micromamba. mk/ has more targets.

export CARGO_TARGET_DIR ?= $(CURDIR)/target
REMIT := $(CARGO_TARGET_DIR)/debug/remit
PYTHON_ENV := $(CARGO_TARGET_DIR)/peers
API_ENV := $(CARGO_TARGET_DIR)/schemathesis
RESTATE := $(CARGO_TARGET_DIR)/restate
EXAMPLES ?= 50
# Agents are Cargo projects of their own. One target directory lets them share dependencies.
AS_GUEST := CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/guests
CURATOR := guest-sdk/curator
TOOLBOX := tests/guests/toolbox/
GUESTS := $(filter-out $(TOOLBOX),$(dir $(wildcard $(CURATOR)/Cargo.toml example-agents/*/Cargo.toml example-agents/*/*/Cargo.toml tests/guests/*/Cargo.toml)))
JOINED := work-loop workflow
# The flag that `remit build` gives Rust agents.
FIRST_HEAP = $(shell sed -n 's/^const FIRST_HEAP.*"\(.*\)";/\1/p' host/cli/src/toolchain/cargo.rs)
BUILT_MODULE = $(CARGO_TARGET_DIR)/guests/wasm32-unknown-unknown/release/remit_$(subst -,_,$@).wasm
# These need files, servers or toolchains of their own, and no database in particular.
NOT_ON_POSTGRES := corpus real_server reference_servers languages::scripts languages::building fuzz::
DEMO := $(CARGO_TARGET_DIR)/demo

.PHONY: demo procurement test test-postgres test-api lint bench $(JOINED) curator remit wasm-target

demo: remit
	$(AS_GUEST) $(REMIT) build example-agents/lock-audit -o $(DEMO)/lock-audit.wasm
	$(REMIT) inspect $(DEMO)/lock-audit.wasm
	$(REMIT) run $(DEMO)/lock-audit.wasm --workspace . --data $(DEMO)/data
	$(REMIT) log --data $(DEMO)/data

procurement: remit
	$(AS_GUEST) REMIT=$(REMIT) example-agents/procurement/demo.sh

test: wasm-target
	cargo test --locked -- $(TEST_ARGS)

# The same tests on a throw-away PostgreSQL, and its own. `tests/postgres.sh install` fetches one.
test-postgres: wasm-target
	tests/postgres.sh with cargo test --locked -- --include-ignored $(NOT_ON_POSTGRES:%=--skip %) $(TEST_ARGS)

# Generated requests, against the OpenAPI document.
test-api: remit $(API_ENV)/installed
	tests/api.sh $(REMIT) $(API_ENV)/bin/schemathesis $(EXAMPLES) $(API_ARGS)

lint: remit $(PYTHON_ENV)/installed
	cargo fmt --check
	rustfmt --check --edition 2024 guest-sdk/src/lib.rs $(JOINED:%=guest-sdk/%/src/lib.rs) host/cli/templates/*.rs $(addsuffix src/lib.rs,$(GUESTS) $(TOOLBOX))
	cargo clippy --locked --workspace --all-targets -- -D warnings
	set -e; for guest in $(JOINED); do (cd guest-sdk/$$guest && $(AS_GUEST) cargo clippy --locked -- -D warnings); done
	set -e; for guest in $(GUESTS); do \
	  $(AS_GUEST) $(REMIT) build $$guest -o $(DEMO)/lint.wasm; \
	  (cd $$guest && $(AS_GUEST) cargo clippy --locked --workspace -- -D warnings); \
	done
	cd $(TOOLBOX) && $(AS_GUEST) cargo clippy --locked -- -D warnings
	$(PYTHON_ENV)/bin/ruff check --no-cache --target-version py311 benches example-agents
	$(PYTHON_ENV)/bin/ruff check --no-cache --target-version py311 --line-length 120 tests
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check example-agents
	$(PYTHON_ENV)/bin/ruff format --no-cache --check benches/peers
	$(PYTHON_ENV)/bin/mypy --strict --cache-dir $(PYTHON_ENV)/mypy benches/peers example-agents/procurement/erp.py

# Restate listens on every interface and calls out, so all of it runs in a network that has only loopback.
bench: remit $(PYTHON_ENV)/installed $(RESTATE)/installed
	tests/postgres.sh install
	cargo bench --locked --bench bench --no-run
	$(AS_GUEST) $(REMIT) build example-agents/echo -o $(DEMO)/echo.wasm
	PEER_PYTHON=$(PYTHON_ENV)/bin/python PEER_RESTATE=$(RESTATE) CARGO_NET_OFFLINE=true \
	  unshare --net $$([ $$(id -u) = 0 ] || echo --map-current-user --keep-caps) \
	  sh -c 'ip link set lo up && cargo bench --locked --bench bench -- $(ROWS)'

# The binary carries these modules, so that Markdown agents and workflows need no Wasm toolchain. They hold no local
# path, so the same Rust always gives the same bytes; .ci/run fails where they are not the committed ones.
$(JOINED): wasm-target
	cd guest-sdk/$@ && $(AS_GUEST) RUSTFLAGS="$(FIRST_HEAP) --remap-path-prefix=$${CARGO_HOME:-$$HOME/.cargo}=/cargo \
	  --remap-path-prefix=$$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$$(rustc -vV | sed -n 's/commit-hash: //p')" \
	  cargo build --locked --release --target wasm32-unknown-unknown
	cmp -s $(BUILT_MODULE) guest-sdk/$@/$@.wasm || install -m 644 $(BUILT_MODULE) guest-sdk/$@/$@.wasm

# The binary carries this agent too.
curator: remit
	$(AS_GUEST) $(REMIT) build $(CURATOR) -o $(DEMO)/curator.wasm
	cmp -s $(DEMO)/curator.wasm $(CURATOR)/curator.wasm || install -m 644 $(DEMO)/curator.wasm $(CURATOR)/curator.wasm

remit: wasm-target
	cargo build --locked

wasm-target:
	@for target in wasm32-unknown-unknown wasm32-wasip2; do \
	  test -d "$$(rustc --print sysroot)/lib/rustlib/$$target" || rustup target add $$target; \
	done

$(PYTHON_ENV)/installed: benches/peers/requirements.txt
	python3 -m venv $(PYTHON_ENV)
	$(PYTHON_ENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(API_ENV)/installed: Makefile
	python3 -m venv $(API_ENV)
	$(API_ENV)/bin/pip install --quiet --disable-pip-version-check schemathesis==4.32.5
	touch $@

$(RESTATE)/installed: Makefile
	npm install --silent --ignore-scripts --prefix $(RESTATE) \
	  @restatedev/restate-server@1.8.1 @restatedev/restate-sdk@1.18.4
	touch $@

include mk/*.mk
