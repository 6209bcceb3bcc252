# remit run example-agents/concierge --subject ada --input '{"says": "The kettle leaks", "facts": {"name": "Ada"}}'
# remit run example-agents/concierge --subject ada --input '{"says": "Any news on my leaking kettle?"}'
description: Greets a customer with what it knows of them, and finds their earlier requests on the same matter.
version: 1.0.0
code: rust
tool_permissions: [{ tool_id: memory-recall }, { tool_id: memory-propose }]
memory_profile:
  profile_memory_access: write
  episodic_memory_access: write
  recall_scope: subject
  retention_class: durable
