description: Places one order, and does nothing else.
version: 1.0.0
code: rust
user-invocable: false
authority: { can_execute: true, risk_tier: medium }
task_surface: { supported_task_classes: [purchase] }
workflow_roles:
  - { workflow_id: reorder, role: executor, task_class: purchase, allowed_actions: [place-order] }
tool_permissions:
  - { tool_id: erp, operation_scope: [place-order], side_effect_class: external-write }
