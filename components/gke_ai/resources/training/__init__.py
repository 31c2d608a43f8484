"""Training, on TPU VMs and as Jobs."""
