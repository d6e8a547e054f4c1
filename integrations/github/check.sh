#!/usr/bin/env bash
# The GitHub Action's one step: a log, annotations, a job summary and files, all from one check.
set -euo pipefail

if [[ -n $INPUT_BASE ]]; then
  base=$INPUT_BASE
elif [[ -n ${GITHUB_BASE_REF:-} ]]; then
  base=origin/$GITHUB_BASE_REF
elif [[ $COMMIT_BEFORE == *[!0]* ]]; then
  base=$COMMIT_BEFORE
else # the first push of a branch, or a run by hand
  base=origin/$DEFAULT_BRANCH
fi

arguments=("--base=$base" "--deployer=$INPUT_DEPLOYER")
add_lines() {
  while read -r line; do
    if [[ -n $line ]]; then arguments+=("$line"); fi
  done <<<"${1//$'\r'/}"
}

reports=$(mktemp -d "$RUNNER_TEMP/setonce-reports.XXXXXX")
arguments+=(--report github "$reports/annotations.txt")
arguments+=(--report markdown "$reports/setonce.md" --report sarif "$reports/setonce.sarif")
add_lines "$INPUT_ARGS"
arguments+=(--)
add_lines "$INPUT_PATHS"

# The log quotes the pull request's files, so the runner must not look for commands in it.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
status=0
"$RUNNER_TEMP/setonce/bin/setonce" check "${arguments[@]}" 2>&1 || status=$?
echo "::$token::"

echo "status=$status" >>"$GITHUB_OUTPUT"
if [[ -f $reports/setonce.sarif ]]; then
  cat "$reports/annotations.txt"
  cat "$reports/setonce.md" >>"$GITHUB_STEP_SUMMARY"
  printf 'sarif=%s\nmarkdown=%s\n' "$reports/setonce.sarif" "$reports/setonce.md" >>"$GITHUB_OUTPUT"
else
  echo "::error title=setonce::The check could not be made; the log says why."
fi
exit "$status"
