"""Plans TPU VMs and training jobs."""
