# The release archive, and the checks of the action that installs it.

DIST := $(CARGO_TARGET_DIR)/dist
DIST_BINARY ?= $(CARGO_TARGET_DIR)/release/remit

.PHONY: dist archive test-install lint-action

dist:
	cargo build --locked --release
	$(MAKE) archive

# Packs DIST_BINARY as remit-VERSION-TARGET.tar.gz, with its checksum beside it.
archive:
	set -e; version=$$($(DIST_BINARY) --version); \
	name=remit-$${version#remit }-$$(rustc --print host-tuple); \
	rm -rf $(DIST)/$$name; mkdir -p $(DIST)/$$name/completions; \
	cp $(DIST_BINARY) $(DIST)/$$name/remit; cp -R LICENSE README.md docs $(DIST)/$$name; \
	cd $(DIST)/$$name; \
	./remit completions bash > completions/remit.bash; \
	./remit completions zsh > completions/_remit; \
	./remit completions fish > completions/remit.fish; \
	cd ..; tar -czf $$name.tar.gz $$name; rm -r $$name; \
	sha256sum $$name.tar.gz > $$name.tar.gz.sha256

# Installs the last commit with cargo and from an archive, and uses both. INSTALL_ARGS=--debug is quicker.
test-install: wasm-target
	tests/install.sh $(INSTALL_ARGS)

# Needs actionlint and shellcheck. actionlint reads action.yml through the workflow that uses it.
lint-action:
	actionlint
	shellcheck .github/action/*.sh tests/install.sh example-agents/*/*.sh
