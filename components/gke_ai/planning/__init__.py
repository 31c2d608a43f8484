"""Decides what to build, or why not. It has no Pulumi and no I/O, and never changes what it is given."""
