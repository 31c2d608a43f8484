"""Writes a plan as Markdown, for a pull request. Nothing that a user wrote is read as markup."""

import re
from collections.abc import Iterator

from gke_ai.cli import views
from gke_ai.offline.report import Report
from gke_ai.planning.training.tpu_vms import Vm
from gke_ai.runtime.refusal import printable

_MAX_BOXES = 120


def to_markdown(report: Report) -> str:
    """Write a whole report."""
    blocks = [f"## {'✅' if report.ok else '❌'} {_text(views.verdict(report))}"]
    if report.ok:
        for table in views.tables(report):
            rows = [
                table.headings,
                ["---"] * len(table.headings),
                *([_text(cell) for cell in row] for row in table.rows),
            ]
            blocks += [
                f"### {table.title}",
                "\n".join(f"| {' | '.join(row)} |" for row in rows),
                _text(table.footnote),
            ]
        if 0 < len(diagram := list(_diagram(report))) <= _MAX_BOXES:
            blocks.append("\n".join(["```mermaid", "flowchart LR", *diagram, "```"]))
    for heading, findings in views.remarks(report).items():
        blocks += [
            f"### {heading}",
            "\n".join(f"- **{_text(each.path)}**: {_text(each.message)}" for each in findings),
        ]
    return "\n\n".join(filter(None, blocks))


def _text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&$!#]", r"\\\g<0>", printable(text))
    # GitHub turns @name into a notification even when it is escaped. A zero-width space stops that.
    return escaped.replace("@", "@&#8203;")


def _diagram(report: Report) -> Iterator[str]:
    for index, use in enumerate(report.pools):
        pool = use.pool
        yield f"  subgraph pool{index}[{_label(f'{pool.name}: {views.pool_label(pool)}, {pool.mode}')}]"
        for position, each in enumerate(use.workloads):
            yield f"    pods{index}_{position}[{_label(f'{each.group.name}: {each.fit} of {each.group.replicas}')}]"
        if not use.workloads:
            yield f"    empty{index}([no workloads])"
        yield "  end"
    for index, vm in enumerate(report.plan.all(Vm)):
        yield f"  vm{index}[{_label(f'{vm.name}: TPU VM {vm.type.name}, {vm.choice.mode}')}]"


def _label(text: str) -> str:
    return '"' + re.sub(r"[^A-Za-z0-9 ,.:-]", lambda match: f"#{ord(match[0])};", printable(text)) + '"'
