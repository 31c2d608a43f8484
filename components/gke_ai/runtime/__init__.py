"""Connects the planner to a running Pulumi program."""
