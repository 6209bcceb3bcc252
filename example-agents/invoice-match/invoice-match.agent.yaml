description: Matches a CSV file of invoices against their purchase orders, and says which can be paid.
version: 1.0.0
code: python
wasi: true
authority: { decision_scope: recommend, can_recommend: true }
files: { workspace: read }
tool_permissions:
  - { tool_id: erp, operation_scope: [get-order], side_effect_class: none }
