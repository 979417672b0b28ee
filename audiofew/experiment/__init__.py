"""Sweeps, statistics and reports. Runs are subprocesses, so nothing here imports Lightning."""
