//! Runs that other systems ask for, by MCP or A2A.
