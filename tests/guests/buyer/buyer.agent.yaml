description: The buyer that the guides speak of.
code: rust
authority: { can_execute: true }
tool_permissions:
  - { tool_id: erp, operation_scope: [get-stock], side_effect_class: none }
  - { tool_id: erp, operation_scope: [place-order], side_effect_class: external-write }
