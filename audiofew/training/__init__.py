"""Run management: run directories, checkpoints, resuming and results."""
