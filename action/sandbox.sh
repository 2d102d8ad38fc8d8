#!/usr/bin/env bash
# Makes the trials' sandbox work on one of GitHub's Ubuntu runners. docs/sandbox.md explains each fix.
set -euo pipefail

# These fixes loosen the whole machine, which is fine only for one that is thrown away after the job.
if [[ $RUNNER_ENVIRONMENT != github-hosted ]]; then
  echo "This runner is self-hosted, so it is left as it is. If its sandbox does not work, the gate names the fix."
  exit 0
fi

if ! command -v bwrap >/dev/null || ! command -v socat >/dev/null; then
  sudo apt-get update -qq
  sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap socat
fi

# Ubuntu 24.04 and later
readonly limit=kernel.apparmor_restrict_unprivileged_userns
if [[ $(sysctl -n "$limit" 2>/dev/null) == 1 ]]; then
  sudo sysctl -w "$limit=0"
fi

# Ubuntu 25.04 and later confine bubblewrap itself, and so deny the one that the agent's shell runs in.
readonly profile=/etc/apparmor.d/bwrap-userns-restrict
if sudo test -e "$profile"; then
  printf '%s\n' 'abi <abi/4.0>,' 'profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee "$profile"
  sudo apparmor_parser -r "$profile"
fi
