#!/bin/bash
# Usage: sbatch --nodes N examples/bert/train.sbatch RECIPE
#
# Runs ./trainer, which `cogway compile` has made from RECIPE, with one rank on each
# GPU. All machines must see the trainer and the data. Submit it again to resume.

#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
# The ranks save a checkpoint and stop, two minutes before the time is up.
#SBATCH --signal=USR1@120

srun --mpi=pmix --kill-on-bad-exit \
  ./trainer train --config "$1" --data 'shards/*.tfrecord' --output run
