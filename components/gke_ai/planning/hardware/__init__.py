"""Turns an accelerator and a shape into machines."""
