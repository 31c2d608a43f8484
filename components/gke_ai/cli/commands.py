"""The commands and their exit statuses: 0 the stack passed, 1 it has errors, 2 the call is wrong."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from gke_ai.offline.project import NotFound, plan_project
from gke_ai.offline.report import Report
from gke_ai.planning.cloud_state import CloudState
from gke_ai.planning.findings import Finding, Findings
from gke_ai.planning.quota.limits import Quotas
from gke_ai.runtime.refusal import printable

app = typer.Typer(
    help="Say what you want to run on TPUs and GPUs. Learn in seconds whether it will work and what it will cost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def plan(
    stack: Annotated[str | None, typer.Option("--stack", "-s", help="Defaults to the only stack, or dev.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    quota: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Quota as gcloud prints it in JSON. Repeatable."
        ),
    ] = None,
) -> None:
    """Run the Pulumi program in this folder offline, and show what it would make and cost."""
    if as_json and markdown:
        _wrong_call("Give --json or --markdown, not both.")
    report = _run_program(stack, CloudState(_read_quotas(quota or [])))
    # Each view is imported only when asked for: drawing libraries are slow to load.
    if as_json:
        print(json.dumps(report.as_json(), indent=2))
    elif markdown:
        from gke_ai.cli.markdown import to_markdown

        print(to_markdown(report))
    else:
        from gke_ai.cli.terminal import show_plan

        show_plan(report)
    raise typer.Exit(0 if report.ok else 1)


@app.command()
def find(
    hardware: Annotated[str, typer.Argument(help="A TPU generation, a GPU or a TPU VM: v5e, l4, v3-8, ...")],
) -> None:
    """List the zones that offer an accelerator, cheapest first."""
    from gke_ai.cli.terminal import show_table
    from gke_ai.cli.views import offers_table
    from gke_ai.planning.hardware.offers import offers

    try:
        show_table(offers_table(*offers(hardware)))
    except ValueError as error:
        _wrong_call(f"{hardware} {error}")


def _run_program(stack: str | None, cloud: CloudState) -> Report:
    try:
        # Standard output belongs to the report, whatever the program prints.
        with redirect_stdout(sys.stderr):
            return plan_project(Path.cwd(), stack, cloud)
    except NotFound as error:
        _wrong_call(str(error))
    except Exception as error:
        import traceback

        # This is a fault in the program's own code, and its author needs the trace.
        traceback.print_exc()
        return Report(stack or "", Findings(errors=[Finding("program", f"It failed with {error!r}.")]))


def _read_quotas(files: list[Path]) -> Quotas:
    quotas = Quotas()
    for file in files:
        try:
            quotas |= Quotas.from_replies([json.loads(file.read_bytes())])
        except json.JSONDecodeError as error:
            _wrong_call(f"{file} is not JSON ({error}). Save it with gcloud's --format=json.")
        except (ValueError, RecursionError) as error:
            _wrong_call(f"{file}: {error}")
    return quotas


def _wrong_call(message: str) -> NoReturn:
    print(printable(message), file=sys.stderr)
    raise typer.Exit(2)
