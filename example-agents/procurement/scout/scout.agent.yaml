description: Finds the cheapest supplier that delivers before the stock runs out. It recommends, and cannot order.
version: 1.0.0
code: rust
authority: { decision_scope: recommend, can_recommend: true }
task_surface:
  supported_task_classes: [find-supplier]
  input_schema_per_class:
    find-supplier: { type: object, required: [part, quantity, unit_cents, days_of_stock] }
  timeout_ms_per_class: { find-supplier: 30000 }
workflow_roles:
  - { workflow_id: reorder, role: recommender, task_class: find-supplier, allowed_actions: [recommend], confidence_threshold: 0.8 }
tool_permissions:
  - { tool_id: erp, operation_scope: [list-offers] }
