# The commands in README.md and docs/, run as a reader would. Needs Python 3.11, curl, git and bubblewrap.

.PHONY: test-guides

# PAGES=proof.md follows only that one.
test-guides: remit
	$(AS_GUEST) python3 tests/guides/run.py $(REMIT) $(PAGES)
