"""Writes a Pulumi program that declares a plan's resources with the SDKs' classes, and nothing else."""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

from pydantic.alias_generators import to_snake

from gke_ai.testing import Report, Resource

_CUSTOM_GROUPS = ("cloud.google.com", "gateway.networking.k8s.io", "monitoring.googleapis.com", "networking.gke.io")


def write_bare_project(report: Report, folder: Path) -> None:
    (folder / "Pulumi.yaml").write_text("name: bare\nruntime: {name: python, options: {virtualenv: .venv}}\n")
    (folder / "__main__.py").write_text("\n".join(_lines(report)))


def _lines(report: Report) -> Iterator[str]:
    yield "import pulumi, pulumi_gcp, pulumi_kubernetes"
    resources = {each.urn: each for each in report.resources if not each.is_component}
    needs = {
        urn: {*each.depends_on, each.request.provider.rpartition("::")[0]} - {""} for urn, each in resources.items()
    }
    variables: dict[str, str] = {}
    for urn in TopologicalSorter(needs).static_order():
        resource = resources[urn]
        variables[urn] = f"r{len(variables)}"
        after = ", ".join(variables[other] for other in resource.depends_on)
        provider = variables.get(resource.request.provider.rpartition("::")[0])
        options = f"pulumi.ResourceOptions(depends_on=[{after}], provider={provider})"
        if resource.type.startswith("pulumi-python:"):
            call = f"pulumi.CustomResource({resource.type!r}, {variables[urn]!r}, {resource.inputs!r}, {options})"
        else:
            call = f"{_constructor(resource)}({variables[urn]!r}, opts={options}, {_arguments(resource)})"
        yield f"{variables[urn]} = {call}"


def _constructor(resource: Resource) -> str:
    package, module, name = resource.type.split(":")
    if package == "pulumi":
        return "pulumi_kubernetes.Provider"
    if package == "gcp":
        return f"pulumi_gcp.{module.partition('/')[0]}.{name}"
    group, version = module.split("/")
    if group in _CUSTOM_GROUPS:
        return "pulumi_kubernetes.apiextensions.CustomResource"
    return f"pulumi_kubernetes.{group.partition('.')[0]}.{version}.{name}"


def _arguments(resource: Resource) -> str:
    if resource.type == "pulumi:providers:kubernetes":
        # As in the real program, the cluster's address is unknown at a first preview.
        return "kubeconfig=r0.id"
    inputs = {**resource.inputs, **({"stringData": {"key": "value"}} if "stringData" in resource.inputs else {})}
    return ", ".join(f"{to_snake(key)}={value!r}" for key, value in inputs.items())
