#!/usr/bin/env bash
# A real Ray cluster on one Linux machine: a head and two workers that share no disk, process table or loopback.
# Needs root, iproute2, procps and util-linux, and SkillOpt's environment on PATH.
#
#   namespaces.sh up [COMMAND...]   raise it, and run COMMAND (a shell by default) as the user's machine
#
# From that command or shell:
#   namespaces.sh model             serve the demo's scripted model, until interrupted
#   namespaces.sh add NODE          start one more worker
#   namespaces.sh kill NODE         kill every process of a node
#   namespaces.sh cut NODE          take its link down
#   namespaces.sh mend NODE         bring its link back
#   namespaces.sh on NODE COMMAND...
#
# The cluster has no route out, so the head expects a scripted model at 10.77.0.1:8000. All of it lives in namespaces
# that `up` makes: two clusters cannot meet, and when COMMAND ends the kernel removes every process, link and file.
set -euo pipefail

SELF=$(realpath "${BASH_SOURCE[0]}")
STATE=/run/skillopt-cluster
NETWORK=10.77.0
HEAD=$NETWORK.2
SLOTS=${SLOTS:-2} # on each worker

fail() {
  echo "error: $*" >&2
  exit 2
}

up() {
  for tool in ip unshare nsenter setpriv pgrep ray skillopt-run; do
    command -v "$tool" >/dev/null || fail "$tool is not on PATH."
  done
  unshare --net --pid --mount --fork true || fail "cannot make namespaces here. Run this as root."
  exec setpriv --pdeathsig KILL unshare --net --pid --mount-proc --fork --kill-child "$SELF" _inside "$@"
}

_inside() {
  mount -t tmpfs tmpfs /run
  mkdir -m 700 "$STATE"
  ip link set lo up
  ip link add switch type bridge
  ip address add "$NETWORK.1/24" dev switch
  ip link set switch up
  python -c 'import secrets; print(secrets.token_hex(32))' >"$STATE/token"

  start head
  await head
  start worker1
  start worker2
  await worker1
  await worker2

  echo "The cluster is up. Its job API is at http://$HEAD:8265." >&2
  unset RAY_ADDRESS RAY_AUTH_TOKEN
  export RAY_API_SERVER_ADDRESS=http://$HEAD:8265 RAY_AUTH_TOKEN_PATH=$STATE/token
  "${@:-${SHELL:-bash}}"
}

start() {
  local node=$1 number
  [[ $node =~ ^[a-z][a-z0-9]{0,11}$ ]] || fail "a node's name is up to 12 lower-case letters and digits."
  [[ ! -e $STATE/$node ]] || fail "the name $node is taken."
  mkdir "$STATE/$node"
  number=$(($(find "$STATE" -mindepth 1 -maxdepth 1 -type d | wc -l) + 1))
  ip netns add "$node"
  ip link add "to-$node" type veth peer name eth0 netns "$node"
  ip link set "to-$node" master switch up
  ip -n "$node" address add "$NETWORK.$number/24" dev eth0
  ip -n "$node" link set eth0 up
  ip -n "$node" link set lo up
  setsid nsenter --net="/run/netns/$node" unshare --pid --uts --ipc --mount-proc --fork --kill-child \
    env -i PATH="$PATH" LANG=C.UTF-8 SLOTS="$SLOTS" "$SELF" _node "$node" "$NETWORK.$number" \
    </dev/null >"$STATE/$node/log" 2>&1 &
  echo $! >"$STATE/$node/pid"
  disown
}

await() {
  until grep -qsx ready "$STATE/$1/log"; do
    kill -0 "$(<"$STATE/$1/pid")" 2>/dev/null || fail "$1 did not start: $(<"$STATE/$1/log")"
    sleep 0.2
  done
}

# The first process of a node. Everything on the node dies with it.
_node() {
  local node=$1 address=$2 token
  token=$(<"$STATE/token")
  private_disk
  echo "$node" >/proc/sys/kernel/hostname
  printf '127.0.0.1 localhost\n%s %s\n' "$address" "$node" >/run/hosts
  mount --bind /run/hosts /etc/hosts

  export HOME=/tmp/home RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 SKILLOPT_CLAUDE=bundled
  mkdir -p "$HOME/.ray"
  cd "$HOME"
  echo "$token" >.ray/auth_token
  echo '{}' >ray_bootstrap_config.yaml # without it Ray asks three clouds' metadata services where it is

  local options=(--node-ip-address="$address" --object-store-memory=1000000000 --disable-usage-stats)
  if [[ $node == head ]]; then
    export ANTHROPIC_API_KEY=sk-dummy-cluster-0123456789 ANTHROPIC_BASE_URL=http://$NETWORK.1:8000
    export SKILLOPT_SCRIPTED=1 SKILLOPT_STORE=/tmp/volume
    # A silent node counts as dead after about 20 s, not Ray's minute.
    export RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=4000 RAY_health_check_failure_threshold=4
    ray start --head --port=6379 --dashboard-host="$address" --num-cpus=0 "${options[@]}"
  else
    ray start --address="$HEAD:6379" --num-cpus=1 --resources="{\"slot\": $SLOTS}" "${options[@]}"
  fi
  echo ready
  sleep infinity &
  wait # as the first process, this shell also reaps orphans
}

private_disk() {
  local installed folder
  installed=$(python -c 'import skillopt, sys; print(sys.prefix, sys.base_prefix, *skillopt.__path__, sep="\n")')
  mount -t tmpfs -o mode=1777 tmpfs /var/tmp
  while read -r folder; do # an installation under /tmp must stay in sight
    if [[ $folder == /tmp/* ]]; then
      mkdir -p "/var$folder"
      mount --bind "$folder" "/var$folder"
    fi
  done <<<"$installed"
  mount --rbind /var/tmp /tmp
  mount -t tmpfs tmpfs /dev/shm
  mount -t tmpfs tmpfs /run
}

require_cluster() {
  [[ -d $STATE ]] || fail "run this inside the command or shell that \`up\` started."
}

first_process() {
  require_cluster
  [[ -e $STATE/$1/pid ]] || fail "no node is called $1."
  pgrep --parent "$(<"$STATE/$1/pid")" || fail "$1 is dead."
}

case ${1:-} in
  up | _inside | _node) "$@" ;;
  model)
    require_cluster
    exec python -c "
import signal
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer
with ModelServer(scripted_model, '$NETWORK.1', 8000, keep_requests=False):
    signal.pause()"
    ;;
  add)
    require_cluster
    start "${2:?name a node}"
    await "$2"
    ;;
  kill)
    pid=$(first_process "${2:?name a node}")
    kill -KILL "$pid"
    ;;
  cut | mend)
    first_process "${2:?name a node}" >/dev/null
    ip link set "to-$2" "$([[ $1 == cut ]] && echo down || echo up)"
    ;;
  on)
    pid=$(first_process "${2:?name a node}")
    exec nsenter --target "$pid" --net --pid --mount --uts --ipc \
      env -i PATH="$PATH" LANG=C.UTF-8 HOME=/tmp/home "${@:3}"
    ;;
  *)
    sed -n '2,/^set /s/^# \?//p' "$SELF" >&2
    exit 2
    ;;
esac
