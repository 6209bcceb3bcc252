description: Makes the echo agent's reads, for the benchmark.
version: 1.0.0
code: python
wasi: true
tool_permissions:
  - { tool_id: echo, operation_scope: [read], side_effect_class: none }
