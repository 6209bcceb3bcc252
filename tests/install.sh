#!/usr/bin/env bash
# Installs Remit from a clone, with cargo and from the archive, removes the sources, and uses both as a new author would.
# Usage: tests/install.sh [--debug]. With --debug, cargo reuses the libraries that it compiled for the tests.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
target=${CARGO_TARGET_DIR:-$checkout/target}
scratch=$(mktemp -d)
clone=$scratch/remit-install-$$
trap 'kill "${model:-}" 2>/dev/null || true; rm -rf "$scratch"' EXIT

git clone -q "$checkout" "$clone"
CARGO_TARGET_DIR=$target cargo install --quiet --locked --root "$scratch/cargo" --git "file://$clone" remit "$@"
make -s -C "$clone" archive CARGO_TARGET_DIR="$scratch" DIST_BINARY="$scratch/cargo/bin/remit"
# cargo has built from a copy of its own.
rm -rf "$clone" "${CARGO_HOME:-$HOME/.cargo}"/git/{checkouts,db}/remit-install-$$-*

cd "$scratch/dist"
sha256sum --check --quiet ./*.sha256
tar -xzf ./*.tar.gz
bash -n remit-*/completions/remit.bash
for script in remit-*/completions/{_remit,remit.fish}; do test -s "$script"; done

exec 3< <(exec python3 "$checkout/tests/support/model.py")
model=$!
read -r port <&3

for remit in "$scratch/cargo/bin/remit" "$scratch"/dist/remit-*/remit; do
    cd "$(mktemp -d -p "$scratch")"
    export XDG_CONFIG_HOME=$PWD/config XDG_DATA_HOME=$PWD/data CARGO_TARGET_DIR=$target/guests
    unset REMIT_CONFIG REMIT_DATA REMIT_DATABASE
    mkdir -p config/remit work
    printf '[models.default]\napi = "openai-chat"\nbase_url = "http://127.0.0.1:%s"\nmodel = "m"\n' "$port" >config/remit/remit.toml

    "$remit" new reader
    "$remit" build reader
    [[ $("$remit" run reader/reader.wasm "What is here?" --workspace work) == "Nothing yet." ]]
    "$remit" new greeter --rust
    "$remit" build greeter
    "$remit" run greeter/greeter.wasm --input '{"name": "Ada"}' | grep Ada
    "$remit" verify
done
