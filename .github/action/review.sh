#!/usr/bin/env bash
# Runs `diff`, `check` and `test`. Each runs whatever came of the one before, so that one job shows all that is wrong.
set -euo pipefail

remit=(remit ${CONFIG:+"--config=$CONFIG"})
results=$(mktemp -d -p "$RUNNER_TEMP")
failed=0

# First, because testing a Rust agent runs its build scripts, which could change what is compared.
if [[ -n $BASE ]]; then
    git cat-file -e --end-of-options "$BASE^{commit}" 2> /dev/null || git fetch --quiet --no-tags --depth=1 --end-of-options origin "$BASE"
    status=0
    "${remit[@]}" diff "--base=$BASE" > "$results/diff.md" || status=$?
    tee -a "$GITHUB_STEP_SUMMARY" < "$results/diff.md"
    echo "diff=$results/diff.md" >> "$GITHUB_OUTPUT"
    [[ $status == 0 || ($status == 1 && ${ALLOW_WIDER,,} == true) ]] || failed=1
fi

definitions=()
for ending in agent.md agent.yaml agent.yml workflow.yaml; do
    mapfile -d '' -O "${#definitions[@]}" definitions < <(git ls-files -z -- ":(icase)${AGENTS%/}/*.$ending")
done
"${remit[@]}" check -- "${definitions[@]}" || failed=1

options=("--junit=$results/junit.xml")
[[ ${REQUIRE_CASES,,} != true ]] || options+=(--require-cases)
"${remit[@]}" test "${options[@]}" -- "$AGENTS" || failed=1
echo "junit=$results/junit.xml" >> "$GITHUB_OUTPUT"

exit $failed
