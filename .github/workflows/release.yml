# Pushing the tag vVERSION publishes the archive that the action installs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    # The binary needs a glibc at least as new as this runner's.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: make dist
      - name: Check that the tag is the binary's version
        run: test "$(target/release/remit --version)" = "remit ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  # Apart from the build, so that no dependency's build script runs beside a token that can write.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: sha256sum --check ./*.sha256
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz ./*.sha256
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  try-the-action:
    needs: publish
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./
        with:
          version: ${{ github.ref_name }}
          repository: ${{ github.repository }}
          path: example-agents/echo
          config: example-agents/echo/remit.toml
          require-cases: "true"
          base: ${{ github.sha }}
