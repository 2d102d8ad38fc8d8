#!/usr/bin/env bash
# The steps of action.yml, one function each: gate.sh prepare|install|plan|run|summary.
set -euo pipefail

# All of it is outside the work tree, so a change can put nothing here.
readonly home=$RUNNER_TEMP/skillopt
readonly venv=$home/venv store=$home/store results=$home/results
readonly bad_input=2 not_all_ran=3
readonly summary_bytes=1000000 # GitHub drops a step's summary of over 1 MiB

prepare() {
  rm -rf "$store" "$results" "$home/exit-code" "$home/plan" # of an earlier use in this job
  mkdir -p "$results"

  case $GITHUB_EVENT_NAME in
    pull_request | merge_group | push | workflow_dispatch | schedule) ;;
    *) refuse "It does not run on $GITHUB_EVENT_NAME, where a fork's change could get your secrets. Use pull_request." ;;
  esac
  [[ $RUNNER_OS == Linux ]] || refuse "It needs a Linux runner, such as ubuntu-24.04."
  [[ $GATE_NAME =~ ^[A-Za-z0-9._-]+$ ]] || refuse "The input name may hold only letters, digits, and . _ -"
  [[ $GATE_SKIP_BROKEN =~ ^(true|false)$ && $GATE_COMMENT =~ ^(true|false)$ ]] ||
    refuse "The inputs skip-broken and comment take true or false."
  # In full, because a tag could be named origin/main too.
  local base=${GATE_BASE:-${GITHUB_BASE_REF:+refs/remotes/origin/$GITHUB_BASE_REF}}
  [[ $base ]] || refuse "A $GITHUB_EVENT_NAME event has no base to compare with. Set the input base, as in origin/main."

  {
    printf '%s\0' "--base=$base"
    [[ $GATE_SKIP_BROKEN == false ]] || printf '%s\0' --skip-broken
    each_line --config= "$GATE_CONFIG"
    each_line --set= "$GATE_SETTINGS"
    each_line --case= "$GATE_CASES"
    printf '%s\0' --
    each_line "" "$GATE_PATHS"
  } >"$home/arguments"

  local trusted=true
  if [[ $GITHUB_EVENT_NAME == pull_request && $HEAD_REPOSITORY != "$GITHUB_REPOSITORY" ]]; then trusted=false; fi
  if [[ $GITHUB_ACTOR == 'dependabot[bot]' ]]; then trusted=false; fi
  printf '%s\n' "trusted=$trusted" "store=$store" "results=$results" >>"$GITHUB_OUTPUT"
}

install() {
  cd "$GITHUB_ACTION_PATH" # uv reads its settings from the current folder and those above it
  UV_PROJECT_ENVIRONMENT=$venv "$GATE_UV" sync --quiet --no-config --frozen --no-dev --no-install-project --no-build \
    --python 3.11 --compile-bytecode
  # SkillOpt runs from this checkout. To build it would take a backend that uv.lock does not pin.
  pwd >"$venv/lib/python3.11/site-packages/skillopt.pth"
}

plan() {
  mkdir "$home/plan"
  local code=0 trials skills
  gate --dry-run --json --store "$home/plan/store" --markdown "$results/summary.md" --junit "$results/junit.xml" \
    3>"$home/plan/plan.json" || code=$?
  ((code == 0)) || finish "$code"
  # A plan must not stand in for a result that never comes.
  mv "$results/summary.md" "$home/plan/"
  rm -f "$results/junit.xml"

  local counts='import json, sys; plan = json.load(sys.stdin); print(plan["screening_trials"], len(plan["skills"]))'
  counts=$("$venv/bin/python" -I -c "$counts" <"$home/plan/plan.json")
  read -r trials skills <<<"$counts"
  ((skills > 0)) || echo touched=false >>"$GITHUB_OUTPUT"
  ((trials > 0)) || return 0
  if [[ $GATE_TRUSTED != true ]]; then
    { not_tested; cat "$home/plan/summary.md"; } >"$results/summary.md"
    echo "::error title=SkillOpt::Not tested: this change touches a skill, and gets no credential. See the summary."
    finish "$not_all_ran"
  fi
  echo trials=true >>"$GITHUB_OUTPUT"
}

run() {
  local line code=0
  while IFS= read -r -d '' line; do
    # The line is not shown: it may be a secret.
    [[ $line =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] || refuse "Each line of the input env must be NAME=VALUE."
    variables+=("$line")
  done < <(each_line "" "$GATE_ENV")
  [[ -z $GATE_API_KEY ]] || variables+=("ANTHROPIC_API_KEY=$GATE_API_KEY")
  [[ -z $GATE_OAUTH_TOKEN ]] || variables+=("CLAUDE_CODE_OAUTH_TOKEN=$GATE_OAUTH_TOKEN")
  unset GATE_ENV GATE_API_KEY GATE_OAUTH_TOKEN

  echo started=true >>"$GITHUB_OUTPUT"
  gate --store "$store" --markdown "$results/summary.md" --junit "$results/junit.xml" --report "$results/report.html" \
    3>&1 || code=$?
  finish "$code"
}

summary() {
  local code=$not_all_ran
  [[ ! -s $home/exit-code ]] || code=$(<"$home/exit-code")
  echo "exit-code=$code" >>"$GITHUB_OUTPUT"
  [[ -s $results/summary.md ]] ||
    printf '## SkillOpt: no result\n\nThe gate did not finish. The log of this job says why.\n' >"$results/summary.md"
  head -c "$summary_bytes" "$results/summary.md" >>"$GITHUB_STEP_SUMMARY"
}

# Runs `skillopt gate` with these options, the action's inputs and `variables`. Its stdout goes to descriptor 3.
variables=()
gate() {
  local inputs child code=0 resume
  mapfile -d '' inputs <"$home/arguments"
  # The runner obeys lines of the log that look like its commands, and the change chooses some of what is printed.
  resume=$(</proc/sys/kernel/random/uuid)
  echo "::stop-commands::$resume"
  (
    for variable in "${variables[@]}"; do export "${variable?}"; done
    # Otherwise Python imports from the current folder, which is the change.
    PYTHONSAFEPATH=1 exec "$venv/bin/python" -m skillopt gate "$@" "${inputs[@]}" >&3 3>&-
  ) &
  child=$!
  # On a cancel or a timeout, the runner signals this process alone.
  trap 'kill -TERM "$child" 2>/dev/null || true' INT TERM
  wait "$child" || code=$?
  ((code <= 128)) || wait "$child" || true
  trap - INT TERM
  echo "::$resume::"
  ((code <= not_all_ran)) || code=$not_all_ran
  return "$code"
}

not_tested() {
  cat <<TEXT
## SkillOpt: not tested

This change touches a skill, and comes from a fork or from Dependabot. Such a run gets no credential, so no trial ran.
Running the job again does not alter that.

A maintainer can test it. Read the change first, with its scripts and workflows: it will run next to your secrets.
Then push the commit that you read to a branch of this repository, and open a pull request from there:

\`\`\`sh
git fetch origin ${HEAD_COMMIT:=$GITHUB_SHA}
git push origin $HEAD_COMMIT:refs/heads/skillopt-${PULL_REQUEST:-${HEAD_COMMIT:0:8}}
\`\`\`

Or check that commit out, and run \`skillopt gate --base origin/${GITHUB_BASE_REF:-HEAD}\` with your own credential.

What would run:

TEXT
}

# Prints each line of $2 that is not blank, trimmed, after $1 and before a NUL.
each_line() {
  local line
  while read -r line; do
    [[ -z $line ]] || printf '%s\0' "$1$line"
  done <<<"${2//$'\r'/}"
}

refuse() {
  printf '## SkillOpt: not run\n\n%s\n' "$1" >"$results/summary.md"
  echo "::error title=SkillOpt::$1"
  finish "$bad_input"
}

finish() {
  echo "$1" >"$home/exit-code"
  exit "$1"
}

case $1 in
  prepare) prepare ;;
  install) install ;;
  plan) plan ;;
  run) run ;;
  summary) summary ;;
  *) echo "gate.sh has no step $1" >&2 && exit "$bad_input" ;;
esac
