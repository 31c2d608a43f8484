"""Reads YAML as the Pulumi CLI does, within stated limits."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""With aliases expanded."""

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,21}|0[bB][01]{1,64}|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\dZ?)?")
_UNSEEN_CULPRITS = {
    "\t": "There is a tab there. Indent with spaces.",
    "\N{NO-BREAK SPACE}": "There is a no-break space there or just above, as pasted from a web page. Retype it.",
    "```": "Remove the Markdown fence.",
}


class UnreadableFile(Exception):
    """A file cannot be read. The message says where, why, and what to do."""


def read_yaml(path: Path) -> Any:
    """Read a file, or raise UnreadableFile."""
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableFile(f"It is over the limit of {MAX_BYTES:,} bytes. Split the stack.")
    content = path.read_bytes()
    try:
        return _Builder(yaml.parse(content, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser often notices a line late.
        nearby = b"\n".join(content.splitlines()[max(line - 2, 0) : line])
        fixes = (fix for culprit, fix in _UNSEEN_CULPRITS.items() if culprit.encode() in nearby)
        fix = next(fixes, "Check the indentation, and quote text that has `: ` in it.")
        raise UnreadableFile(f"Line {line} is not valid YAML: {error.problem}. {fix}") from None
    except yaml.YAMLError as error:
        raise UnreadableFile(f"It is not UTF-8 text ({str(error).splitlines()[0]}). Save it as UTF-8.") from None


def as_text(value: object) -> str:
    """Write a scalar as the engine writes it."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


class _Builder:
    """Builds values from the parser's events, so that a limit stops it before the work is done.

    PyYAML's own rules are those of YAML 1.1, under which `no` is false and `18:00` is 1080. Go's are not.
    """

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        first = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
        return first and self._value(first, 1)

    def _value(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise UnreadableFile(f"Line {line} uses *{event.anchor} before it is complete. Define it above.")
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height, line)
            return value

        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        self._count(1, depth, line)
        if isinstance(event, yaml.ScalarEvent):
            value = _plain(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            key, value = self._value(event, depth + 1), self._value(next(self._events), depth + 1)
            if isinstance(key, dict | list):
                raise UnreadableFile(f"Line {line} has a key that is not text. Put quotes around it.")
            if key == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise UnreadableFile(f"Line {line} merges something that is not a mapping. Remove it.")
                    merged = source | merged
            elif as_text(key) in own:
                raise UnreadableFile(f"Line {line} repeats the key {as_text(key)}. Keep one of them.")
            else:
                own[as_text(key)] = value
        return merged | own

    def _until(self, end: type[yaml.Event]) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _count(self, values: int, depth: int, line: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise UnreadableFile(f"Line {line} is nested deeper than the limit of {MAX_DEPTH}. Flatten it.")
        if self._values > MAX_VALUES:
            raise UnreadableFile(
                f"By line {line} it expands past the limit of {MAX_VALUES:,} values. Use fewer aliases."
            )


def _plain(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    digits = text.replace("_", "") if text[0] in "+-0123456789" else text
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    if _FLOAT.fullmatch(digits):
        number = float(digits)
        return int(number) if number.is_integer() and abs(number) < 1e21 else number
    if _TIMESTAMP.fullmatch(text):
        with suppress(ValueError):
            return f"{datetime.fromisoformat(text).replace(tzinfo=UTC):%Y-%m-%d %H:%M:%S +0000 UTC}"
    return text
