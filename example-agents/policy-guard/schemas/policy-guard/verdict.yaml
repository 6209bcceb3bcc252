type: object
required: [decision, rule, reason]
properties:
  decision: { enum: [allow, escalate, block] }
  rule: { type: [string, "null"], description: The rule that decided; null where none covers the action. }
  reason: { type: string }
