"""Builds whatever the stack file asks for."""

import gke_ai
from stacks import deploy

deploy(gke_ai.load_stack())
