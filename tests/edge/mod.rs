//! Agents as others reach them: as tools over MCP, and as peers over A2A.

mod a2a_access;
mod a2a_dialogue;
mod a2a_profile;
mod a2a_tasks;
mod a2a_terms;
mod clients;
mod mcp_http;
mod mcp_stdio;
mod official;
