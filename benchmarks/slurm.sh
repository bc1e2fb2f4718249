#!/usr/bin/env bash
# Runs a sweep of eight trials on a one-node Slurm, and preempts one of them.
# It needs root, Debian's slurm-wlm and munge, and djax on the PATH. Everything runs in a network
# namespace of its own, which has only loopback, and keeps its files in a temporary folder.
set -euo pipefail
if [ -z "${DJAX_IN_NAMESPACE:-}" ]; then
  DJAX_IN_NAMESPACE=1 exec unshare --net "$0"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with only 127.0.0.1, the resolver says there is no IPv4
sample=$(cd "$(dirname "$0")/../data_builders/sample" && pwd)
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
trap 'kill $(cat "$work"/*.pid)' EXIT

mungekey --create --keyfile "$work/munge.key"
munged --force --key-file "$work/munge.key" --socket "$work/munge" --pid-file "$work/munge.pid" \
  --log-file "$work/munge.log" --seed-file "$work/munge.seed"
export SLURM_CONF=$work/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=1 State=UNKNOWN
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
CONF
slurmctld
slurmd

cat > sweep.yaml <<YAML
command: pdnrg train-planner
out: $work/sweep
settings: {data: $sample/topical_chat, steps: 600, width: 16, batch_size: 8}
grid: {learning_rate: [1e-3, 3e-3]}
seeds: [0, 1, 2, 3]
slurm: {partition: low, time: 20}
YAML
djax sweep sweep.yaml
until [ -n "$(find sweep/trials -name metrics.jsonl -size +2k 2> /dev/null)" ]; do sleep 0.1; done
sbatch --partition high --wrap "sleep 2"
while [ -n "$(squeue --noheader)" ]; do sleep 2; done

grep -i "preempted" slurmctld.log
grep -h "is saved at\|resuming" sweep/logs/*.out
djax sweep status sweep | tee status
djax sweep results sweep
grep -qx "8 done" status
grep -q "resuming after step" sweep/logs/*.out
[ "$(cat sweep/trials/*/metrics.jsonl | wc -l)" = 4800 ]
echo "Passed. The logs are in $work"
