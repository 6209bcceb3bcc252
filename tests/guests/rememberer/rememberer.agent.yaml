description: Uses every tier of memory as its input says, and reports what the host answered.
version: 1.0.0
code: rust
authority: { escalation_path: [someone] }
tool_permissions: [{ tool_id: memory-recall }, { tool_id: memory-propose }]
memory_profile:
  working_memory: write
  canonical_memory_access: write
  semantic_memory_access: write
  graph_memory_access: write
  temporal_memory_access: write
  audit_memory_access: write
  episodic_memory_access: write
  procedural_memory_access: write
  profile_memory_access: write
  recall_scope: subject
  forget_authority: propose
  promotion_authority: commit
files: { procedural: read }
