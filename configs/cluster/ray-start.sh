#!/bin/bash
# Make this machine a node of a Ray cluster, until Ctrl-C.
#
#   export RAY_AUTH_TOKEN=...     one secret for all nodes and sweeps: openssl rand -hex 32
#   ray-start.sh                  on the head
#   ray-start.sh HEAD             on each other node
#   swarmfit sweep table.csv --targets A,B --out runs/a --address HEAD:6379    on any of them
set -euo pipefail
: "${RAY_AUTH_TOKEN:?must be set, to the same secret on every node}"
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
if [ $# = 0 ]; then
    exec ray start --head --port 6379 --include-dashboard false --block
fi
exec ray start --address "$1:6379" --block
