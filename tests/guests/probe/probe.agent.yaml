description: Does what its input says, good or bad, and reports what the host answered.
version: 1.0.0
code: rust
authority: { can_execute: true }
contracts: { emitted_events: [probed] }
files: { working: write, workspace: write }
tool_permissions:
  - { tool_id: api, operation_scope: [get, post] }
