- name: a missing file and a missing heading are each named by their line
  files:
    README.md: |
      [Setup](docs/setup.md#first-steps), [the site](https://example.com/gone)
      [Old](docs/old.md)
    docs/setup.md: |
      # First steps
      [Back](../README.md) to [the top](#first-steps), or [on](#next-steps)
  expect:
    result:
      links: 5
      broken:
        - { path: README.md, line: 2, link: docs/old.md, why: there is no such file }
        - { path: docs/setup.md, line: 2, link: "#next-steps", why: there is no such heading }

- name: code is neither a link nor a heading
  files:
    notes.md: |
      `[a](nowhere.md)`
      ```sh
      # comment [b](nowhere.md)
      ```
      [c](#comment)
  expect:
    result: { links: 1, broken: [{ line: 5, why: there is no such heading }] }
