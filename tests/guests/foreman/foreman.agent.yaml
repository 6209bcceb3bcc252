description: Hands out the assignments in its input, and reports what came of each.
version: 1.0.0
code: rust
authority: { can_delegate: true }
agents: [worker]
