#!/usr/bin/env bash
# Puts a released `remit` on the PATH, once its archive has the right digest.
set -euo pipefail

fail() { echo "error: $1" >&2; exit 1; }

version=${RELEASE#v}
[[ $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]] || fail "version must name a release, such as 0.1.0"
[[ $REPOSITORY =~ ^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$ ]] || fail "repository must be OWNER/NAME"
[[ $(uname -sm) == "Linux x86_64" ]] || fail "releases are built for Linux x86-64 alone"

name=remit-$version-x86_64-unknown-linux-gnu
url=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version/$name.tar.gz
cd "$(mktemp -d -p "$RUNNER_TEMP")"
fetch() { curl --fail --silent --show-error --location --proto-redir =https --retry 3 "$1"; }

fetch "$url" > archive.tar.gz
expected=${SHA256:-$(fetch "$url.sha256")}
read -r expected _ <<< "${expected#sha256:}"
read -r actual _ < <(sha256sum archive.tar.gz)
[[ $actual == "${expected,,}" ]] || fail "$name.tar.gz has the digest $actual, and not $expected"

tar -xzf archive.tar.gz
echo "$PWD/$name" >> "$GITHUB_PATH"
