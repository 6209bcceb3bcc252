- name: a denied crate with no checksum is reported, with what needs it
  input: { deny: { old: "<2" } }
  files:
    Cargo.lock: |
      version = 4

      [[package]]
      name = "app"
      version = "0.1.0"
      dependencies = ["old"]

      [[package]]
      name = "old"
      version = "1.0.0"
      source = "registry+https://github.com/rust-lang/crates.io-index"
  expect:
    result:
      passed: false
      findings:
        - { package: old 1.0.0, problem: denied, needed_by: [app] }
        - { package: old 1.0.0, problem: no-checksum }
    calls:
      - { call: workspace/read, with: { path: Cargo.lock } }

- name: it cannot be pointed outside its workspace
  input: { path: ../Cargo.lock }
  expect:
    outcome: blocked
    calls:
      - { call: workspace/read, status: denied }
