"""The cluster, its network and access to it."""
