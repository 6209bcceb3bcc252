# The reference MCP servers, as tools of an agent. Needs Node.js 26.

MCP_SERVERS := $(CARGO_TARGET_DIR)/mcp-servers

.PHONY: test-mcp-servers

test-mcp-servers: wasm-target $(MCP_SERVERS)/installed
	REMIT_MCP_SERVERS=$(MCP_SERVERS)/node_modules/.bin cargo test --locked -- --ignored reference_servers::

$(MCP_SERVERS)/installed: mk/tools.mk
	npm install --silent --ignore-scripts --prefix $(MCP_SERVERS) \
	  @modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/server-filesystem@2026.8.31
	touch $@
