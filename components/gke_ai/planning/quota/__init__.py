"""Chooses each pool's and TPU VM's capacity mode, so that the stack fits its quota."""
