#!/bin/bash
# Run the recipes of configs/cluster for real, and compare each model with a local sweep's.
#
#   sudo benchmarks/recipes.sh      with swarmfit and ray on PATH; needs slurm-wlm and iproute2
#
# All runs in namespaces of its own, which have no route out and end with this script.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc bash "$(realpath "$0")"
fi
recipes=$(realpath "$(dirname "$0")/../configs/cluster")
for folder in /run /mnt; do mount -t tmpfs none "$folder"; done
cd /mnt
mkdir tmp
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} HOME=/mnt TMPDIR=/mnt/tmp
unset "${!RAY_@}" # such as one that keeps a node on loopback
echo '{}' > ray_bootstrap_config.yaml # else Ray asks which cloud it is in
printf '127.0.0.1 localhost\n10.9.0.1 head\n10.9.0.2 node1\n10.9.0.3 node2\n' > hosts
mount --bind hosts /etc/hosts
hostname head
ip link set lo up
ip link add lan type bridge && ip address add 10.9.0.1/24 dev lan && ip link set lan up

swarmfit example plant.csv
cpus=$(nproc)
sweep=(plant.csv --targets 7-9 --trials 40 --seeds 2 --recipe psobp --set 'space.c1={low: 1.0, high: 2.0}')
sweep+=(--set "lookahead=$((4 * cpus))") # as the Slurm recipe sets it
ledger() { python -c "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())" "$1/ledger.sqlite" "$2"; }
report() {
    cmp "$1/model.npz" processes/model.npz
    echo "$1: the same model, from $(ledger "$1" "SELECT group_concat(DISTINCT worker) FROM jobs")"
}
swarmfit sweep "${sweep[@]}" --out processes --set local=processes >/dev/null 2>&1
swarmfit sweep "${sweep[@]}" --out ray --set local=ray >/dev/null 2>&1
report ray

cat > slurm.conf <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/mnt/state
SlurmdSpoolDir=/mnt/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=head $(slurmd -C | grep -o 'CPUs=.*ThreadsPerCore=[0-9]*') State=UNKNOWN
PartitionName=all Nodes=head Default=YES
END
echo CgroupPlugin=cgroup/v1 > cgroup.conf
export SLURM_CONF=/mnt/slurm.conf
mkdir state spool /run/munge
mungekey -k munge.key
munged --force --key-file munge.key --log-file munge.log --seed-file munge.seed
slurmctld && slurmd
sbatch --wait --nodes 1 --cpus-per-task "$cpus" -o slurm.log "$recipes/slurm.sbatch" "${sweep[@]}" --out slurm &
until worker=$(pgrep -f '^ray::RayTrainer' | head -1) && [ -n "$worker" ] || ! kill -0 $! 2>/dev/null; do sleep 0.1; done
taskset -cp "$worker" || true
wait $! || { cat slurm.log; exit 1; }
report slurm

RAY_AUTH_TOKEN=$(openssl rand -hex 32)
export RAY_AUTH_TOKEN
"$recipes/ray-start.sh" > head.log 2>&1 &
until grep -q "Ray runtime started" head.log; do sleep 1; done
for n in 1 2; do
    ip netns add "node$n"
    ip link add "wire$n" type veth peer name eth0 netns "node$n"
    ip link set "wire$n" master lan up
    ip netns exec "node$n" unshare --uts bash -c "hostname node$n; ip link set lo up
        mount -t tmpfs none $TMPDIR # nodes share no disk
        ip address add 10.9.0.$((n + 1))/24 dev eth0; ip link set eth0 up
        exec $recipes/ray-start.sh head" > "node$n.log" 2>&1 &
done
until [ "$(cat node?.log | grep -c 'Ray runtime started')" = 2 ]; do sleep 1; done
swarmfit sweep "${sweep[@]}" --out nodes --address head:6379 >/dev/null
report nodes
