#!/usr/bin/env bash
# Runs a command beside a throwaway one-node Slurm on loopback.
# It needs root, and Debian's slurm-wlm and munge packages.
set -euo pipefail
work_directory=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work_directory"' EXIT
chmod 755 "$work_directory"
mkdir "$work_directory/state" "$work_directory/spool"
host=$(hostname -s)

export SLURM_CONF=$work_directory/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$work_directory/munge.socket
StateSaveLocation=$work_directory/state
SlurmdSpoolDir=$work_directory/spool
SlurmctldPidFile=$work_directory/slurmctld.pid
SlurmdPidFile=$work_directory/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(env -u OMP_NUM_THREADS nproc)
PartitionName=all Nodes=ALL Default=YES State=UP
CONF

mungekey --keyfile "$work_directory/munge.key"
munged --foreground --key-file "$work_directory/munge.key" --socket "$work_directory/munge.socket" \
  --pid-file "$work_directory/munged.pid" --seed-file "$work_directory/munged.seed" 2>"$work_directory/log" &
sleep 1
slurmctld -D >>"$work_directory/log" 2>&1 &
slurmd -D >>"$work_directory/log" 2>&1 &
for _ in $(seq 30); do
  [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ] && { "$@"; exit; }
  sleep 1
done
cat "$work_directory/log" >&2
exit 1
