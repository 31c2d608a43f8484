"""Loopback servers for what a pod needs from outside its cluster."""
