#!/usr/bin/env bash
# Has schemathesis look for a 5xx, or a departure from the OpenAPI document, in a throw-away server.
#
#   api.sh REMIT SCHEMATHESIS EXAMPLES
#
# Paths name real things, so that requests get past the lookups. REMIT_DATABASE is honoured.
set -euo pipefail
remit=$(realpath "$1") schemathesis=$(realpath "$2") dir=$(mktemp -d)
cd "$dir"
export REMIT_CONFIG=remit.toml REMIT_DATA=data
unset REMIT_URL REMIT_PROJECT
touch remit.toml log
"$remit" serve --listen 127.0.0.1:0 >token 2>log &
server=$!
trap 'kill $server; wait; rm -rf "$dir"' EXIT
until grep -q Listening log; do kill -0 $server && sleep 0.1; done
REMIT_URL=$(grep -o 'http://.*' log) REMIT_TOKEN=$(<token)
export REMIT_URL REMIT_TOKEN REMIT_PROJECT=acme

# The first value of the field $1 in what `remit` answers.
field() { { "$remit" "${@:2}" --json || true; } | grep -oE "\"$1\": ?\"[^\"]+\"" | sed -nE '1s/^[^:]+: ?//p'; }
# A model that this very server stands in for, so that runs fail quickly and nothing else is called.
printf '[models.default]\napi = "openai-chat"\nmodel = "none"\nbase_url = "%s/none"\n' "$REMIT_URL" >remit.toml
"$remit" reload
"$remit" project create acme --enable default >/dev/null
"$remit" project create other >/dev/null
echo "Be brief." >prompt.md
cat >schemathesis.toml <<END
headers.Authorization = "Bearer $REMIT_TOKEN"
[parameters]
"path.project" = "acme"
"path.member" = "ada"
"path.tier" = "procedural"
"path.token_id" = $(field id token create --actor ada --role admin)
"path.prompt" = $(field id prompts publish brief prompt.md --instance)
"path.agent" = "monitor"
"path.thread" = $(field thread thread say Hello)
"path.run" = $(field run run conversation Hello 2>/dev/null)
"path.decision" = "last"
[[operations]]
include-operation-id-regex = "change_project|erase"
parameters."path.project" = "other"
[[operations]]
include-operation-id = "start_work_loop"
headers.Authorization = "Bearer $("$remit" token create --actor bob --role operator)"
END

# Left out are what would end the token, and refusals that a schema cannot foresee.
"$schemathesis" run "$REMIT_URL/openapi.json" --max-examples "$3" --exclude-operation-id instance_replace_token \
  --checks all --exclude-checks positive_data_acceptance --warnings off "${@:4}" || { tail -n 20 log >&2; exit 1; }
