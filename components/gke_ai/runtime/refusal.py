"""Stops a program with every problem listed, and no traceback."""

from collections.abc import Iterable

import pulumi

from gke_ai.planning.findings import Finding


class Refusal(pulumi.RunError):
    """The error for a stack that cannot work. The plan is left as it was, so a program can catch it and try again.

    :param errors: Each has the `path` of a key and a `message`. They are kept, sorted, as `errors`.
    """

    def __init__(self, errors: Iterable[Finding]) -> None:
        self.errors = sorted(set(errors))
        super().__init__("\n".join(["This stack cannot work as written.", *map(printable, self.errors)]))


def printable(text: object) -> str:
    """Escape the line breaks and control codes in users' text, which a terminal or a CI log would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
