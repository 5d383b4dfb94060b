#!/bin/bash
# A sweep on a Ray cluster of this job's own. A requeued job resumes.
#
#   sbatch --nodes 4 --cpus-per-task 32 slurm.sbatch table.csv --targets A,B --out runs/a
#
#SBATCH --job-name=swarmfit --ntasks-per-node=1 --requeue
set -euo pipefail
RAY_AUTH_TOKEN=$(openssl rand -hex 32)
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
cpus=${SLURM_CPUS_PER_TASK:?give sbatch --cpus-per-task}
# Other jobs may share these nodes, so ports and files are this job's own.
head=$(hostname) port=$((20000 + SLURM_JOB_ID % 10000))
node=(--block --min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "/tmp/ray-$SLURM_JOB_ID"' EXIT

ray start --head --port "$port" --num-cpus 0 --include-dashboard false \
    --ray-client-server-port $((port - 10000)) --temp-dir "/tmp/ray-$SLURM_JOB_ID" "${node[@]}" &
until (: <"/dev/tcp/$head/$port" && ray status --address "$head:$port") >/dev/null 2>&1; do
    kill -0 $!
    sleep 1
done
# From Slurm 22.05, srun does not inherit --cpus-per-task, and all workers would share one CPU.
srun --cpus-per-task "$cpus" ray start --address "$head:$port" --num-cpus "$cpus" "${node[@]}" &

swarmfit sweep "$@" --address "$head:$port" --set "lookahead=$((8 * cpus * SLURM_JOB_NUM_NODES))"
