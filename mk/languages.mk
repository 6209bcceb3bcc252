# Python and JavaScript agents. These need Python 3 with pip, and Node.js with npm; `remit` installs its pinned tools.
WITH_TOOLCHAINS := REMIT_TOOLCHAINS=$(CARGO_TARGET_DIR)/toolchains
SCRIPT_LINTERS := $(CARGO_TARGET_DIR)/script-linters
PYTHON_AGENTS := example-agents/invoice-match tests/guests/python-probe benches/guests/python
JS_AGENTS := example-agents/link-check tests/guests/js-probe benches/guests/javascript
PYTHON_SOURCES := guest-sdk/python host/cli/templates $(PYTHON_AGENTS:%=%/src)
NEW := $(CARGO_TARGET_DIR)/new

.PHONY: test-languages lint-languages script-guests

test-languages: wasm-target
	$(WITH_TOOLCHAINS) cargo test --locked -- --ignored languages:: $(TEST_ARGS)

# Building writes each project's SDK, which the type checkers then read.
script-guests: remit
	set -e; for agent in $(PYTHON_AGENTS) $(JS_AGENTS); do \
		$(WITH_TOOLCHAINS) $(REMIT) build $$agent -o $(DEMO)/lint.wasm --config example-agents/invoice-match/remit.toml; \
	done

# The benchmark has no network to install the tools from.
bench: script-guests

lint-languages: script-guests $(PYTHON_ENV)/installed $(SCRIPT_LINTERS)/installed
	rm -rf $(NEW); set -e; for language in python js ts; do $(REMIT) new $(NEW)/$$language --$$language; done
	$(PYTHON_ENV)/bin/ruff check --no-cache $(PYTHON_SOURCES)
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check $(PYTHON_SOURCES)
	set -e; for agent in $(PYTHON_AGENTS) $(NEW)/python; do \
		MYPYPATH=$$agent/.remit/sdk $(PYTHON_ENV)/bin/mypy --strict --cache-dir $(PYTHON_ENV)/mypy-agents \
			$$agent/src $$agent/.remit/sdk/remit_entry.py; \
	done
	set -e; for agent in $(JS_AGENTS) $(NEW)/js $(NEW)/ts; do $(SCRIPT_LINTERS)/node_modules/.bin/tsc -p $$agent; done
	$(SCRIPT_LINTERS)/node_modules/.bin/eslint --config $(SCRIPT_LINTERS)/eslint.config.cjs guest-sdk/js host/cli/templates

$(SCRIPT_LINTERS)/installed: mk/languages.mk
	npm install --silent --ignore-scripts --prefix $(SCRIPT_LINTERS) typescript@7.1.2 eslint@10.17.0 @eslint/js@10.0.1
	echo 'module.exports = [require("@eslint/js").configs.recommended];' > $(SCRIPT_LINTERS)/eslint.config.cjs
	touch $@
