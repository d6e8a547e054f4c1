#!/usr/bin/env bash
# The GitHub Action's main step: one check writes the log, annotations, job summary and reports.
set -euo pipefail

has_commit() { git cat-file -e "$1^{commit}" 2>/dev/null; }

if [[ -n $INPUT_BASE ]]; then
  base=$INPUT_BASE
elif [[ -n ${GITHUB_BASE_REF:-} ]]; then
  base=origin/$GITHUB_BASE_REF
elif [[ $COMMIT_BEFORE == *[!0]* ]]; then
  base=$COMMIT_BEFORE
  # After a force push no branch contains that commit, so it is not in the clone.
  has_commit "$base" || GIT_TERMINAL_PROMPT=0 git fetch --quiet --no-tags origin "$base" 2>/dev/null || true
  # On the default branch there is no other base, so the check reports the missing commit.
  if ! has_commit "$base" && [[ ${GITHUB_REF:-} != "refs/heads/$DEFAULT_BRANCH" ]]; then
    echo "::notice title=setonce::The commit before this push is gone, so the default branch is the base."
    base=origin/$DEFAULT_BRANCH
  fi
else # the first push of a branch, or a manual run
  base=origin/$DEFAULT_BRANCH
fi

arguments=("--base=$base" ${INPUT_DEPLOYER:+"--deployer=$INPUT_DEPLOYER"})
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

export PATH=$PATH:$RUNNER_TEMP/setonce-tools XDG_CACHE_HOME=$RUNNER_TEMP/setonce-cache

# The log quotes the pull request's files, so the runner must not look for commands in it.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
status=0
"$RUNNER_TEMP/setonce/bin/setonce" check "${arguments[@]}" 2>&1 || status=$?
echo "::$token::"

echo "status=$status" >>"$GITHUB_OUTPUT"
# The key depends on the cache's content, so a run that added nothing saves nothing.
if entries=$(cd "$XDG_CACHE_HOME/setonce" 2>/dev/null && find . -type f | sort) && [[ -n $entries ]]; then
  echo "cache=setonce-$(git hash-object --stdin <<<"$entries")" >>"$GITHUB_OUTPUT"
fi
if [[ -f $reports/setonce.sarif ]]; then
  cat "$reports/annotations.txt"
  cat "$reports/setonce.md" >>"$GITHUB_STEP_SUMMARY"
  printf 'sarif=%s\nmarkdown=%s\n' "$reports/setonce.sarif" "$reports/setonce.md" >>"$GITHUB_OUTPUT"
else
  echo "::error title=setonce::The check could not run. See the log for details."
fi
exit "$status"
