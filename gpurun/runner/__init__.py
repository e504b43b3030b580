"""Processes: supervision, scheduling, device placement, launchers and Slurm."""
