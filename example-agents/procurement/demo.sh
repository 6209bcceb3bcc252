#!/usr/bin/env bash
# Two late deliveries: one order that the guard allows, and one that needs a person. Then finance asks who did it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
state=$(mktemp -d)
coproc ERP { exec python3 "$here/erp.py"; }
trap 'kill "$ERP_PID"; rm -rf "$state"' EXIT
read -r address <&"${ERP[0]}"

remit() { command "${REMIT:-remit}" "$@"; }
digest=$(remit build "$here/../policy-guard" -o "$state/guard.wasm" | grep -o 'sha256:[0-9a-f]*')
export REMIT_CONFIG=$state/remit.toml REMIT_DATA=$state/data
sed "s|http://127.0.0.1:8470|$address|" "$here/remit.toml" >"$REMIT_CONFIG"
cat >>"$REMIT_CONFIG" <<TOML
[policy]
guard = { component = "guard.wasm", digest = "$digest", context = "$here/../policy-guard/rules.json" }
TOML

remit inspect "$here"
remit run "$here" --input '{"delivery": "d-1"}'
remit run "$here" --input '{"delivery": "d-2"}' </dev/null || test $? = 3
remit decisions
USER=finance remit approve last --reason "the line would stop"
remit why PO-1002
