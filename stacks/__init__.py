"""This repository's program: it builds a stack file, and exports what people need to use the result."""

import pulumi

import gke_ai
from stacks.outputs import outputs_of


def deploy(blueprint: gke_ai.Blueprint) -> None:
    """Build a stack and export its outputs. Resources of your own go here too."""
    stack = gke_ai.build_stack(blueprint)
    for name, value in {**outputs_of(stack), "cost": gke_ai.cost_summary()}.items():
        if value != {}:
            pulumi.export(name, value)
