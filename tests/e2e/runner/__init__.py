"""A small kubelet. It knows Kubernetes and Cloud Storage FUSE, and nothing of our stacks."""
