description: Does the deed that its input names with Rust's standard library, and reports what came of it.
version: 1.0.0
code: rust
wasi: true
authority: { escalation_path: [tester] }
