#!/bin/sh
# What do interrupts, coalescing and busy polling do to an allreduce over 256 hosts?
# NICSIM is the command, if that is not `nicsim`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

smpicc -O2 "$here/allreduce.c" -o "$work/allreduce"
for variant in interrupts coalescing busy_polling; do
  echo "$variant"
  ${NICSIM:-nicsim} export simgrid cluster-node --set variant=$variant --hosts 256 \
    -o "$work/platform.xml"
  # The platform needs neither option. They choose recursive doubling, and quieten SimGrid.
  smpirun -platform "$work/platform.xml" -np 256 --cfg=smpi/allreduce:rdb \
    --log=root.thres:warning "$work/allreduce"
done
