# The console in a real browser. It needs Python 3, and Chromium on PATH or in REMIT_CHROMIUM.

BROWSER_ENV := $(CARGO_TARGET_DIR)/browser

.PHONY: test-console lint-console

test-console: remit $(BROWSER_ENV)/installed
	cd tests/console/browser && REMIT=$(abspath $(REMIT)) $(abspath $(BROWSER_ENV))/bin/python -B -m unittest -v

# Also needs Node.js 26.
lint-console: $(PYTHON_ENV)/installed $(BROWSER_ENV)/eslint/installed
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check tests/console/browser
	cd host/server/assets && NODE_PATH=$(abspath $(BROWSER_ENV))/eslint/node_modules \
	    $(abspath $(BROWSER_ENV))/eslint/node_modules/.bin/eslint console.js

$(BROWSER_ENV)/installed: mk/console.mk
	python3 -m venv $(BROWSER_ENV)
	$(BROWSER_ENV)/bin/pip install --quiet --disable-pip-version-check playwright==1.66.1
	touch $@

$(BROWSER_ENV)/eslint/installed: mk/console.mk
	npm install --silent --ignore-scripts --prefix $(@D) eslint@10.17.0 @eslint/js@10.0.1 globals@17.16.0
	touch $@
