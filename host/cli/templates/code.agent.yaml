# yaml-language-server: $schema=.remit/agent.schema.json
description: Greets someone.
version: 0.1.0
code: {code}

# What is not granted here cannot be called. For example:
#
# files: { workspace: read }
# tool_permissions:
#   - { tool_id: erp, operation_scope: [get-order], side_effect_class: none }
