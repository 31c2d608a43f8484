"""Turns a conversation into a prompt that fits the model's context."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

END_OF_TURN = "<end_of_turn>"

# The markers, role and line breaks around one turn.
TOKENS_PER_TURN = 5
# <bos>, the opening of the model's turn, and the empty thought that Gemma 4's template adds to it.
TOKENS_PER_PROMPT = 8

_CONTROL_TOKEN = re.compile(
    r"""
      <(?: bos | eos | pad | unk | mask | 2mass | unused\d+ | (?:start|end)_of_\w+ | \w+_soft_token )>
    | <\|[\w"]+\|?> | <\w+\|>  # Gemma 4
    | \[(?: @BOS@ | multimodal | toxicity=0 )\]
    """,
    re.VERBOSE,
)

# Gemma's tokenizers never spend more than a token on a byte, and spend just that on digits and rare
# characters. Each row is a kind of text that is known to be cheaper, with the most that it usually costs.
_CHEAPER_TEXT = [
    (re.compile(r" {2,8}"), 1.0),
    (re.compile(r" ?[A-Za-z](?:[aeiou][a-z]{0,2}|[a-z][aeiou][a-z]?|(?<=[aeiouAEIOU])[a-z]{1,2})?"), 1.0),
    (
        re.compile(r"[\u0391-\u03c9\u0410-\u044f\u05d0-\u05ea\u0621-\u064a]"),
        1.0,
    ),  # Greek, Cyrillic, Hebrew, Arabic
    (re.compile(r"[\u0900-\u097f\u0e01-\u0e4c\u3001\u3002\u3041-\u30ff\uff0c]"), 1.0),  # Hindi, Thai, kana
    (re.compile(r"[\u4e00-\u9fff\uac00-\ud7a3]"), 1.5),  # Han and Hangul
]


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


def escape_control_tokens(text: str) -> str:
    """Puts a space inside whatever spells a control token, so that the tokenizer reads it as text."""
    return _CONTROL_TOKEN.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)


def estimate_tokens(text: str) -> int:
    """Errs high: JetStream silently drops the start of a prompt that is too long, and vLLM refuses it.

    Text made mostly of rare Han characters or unusual names can still cost more.
    """
    tokens = 0.0
    for pattern, cost in _CHEAPER_TEXT:
        text, matches = pattern.subn("", text)
        tokens += matches * cost
    return math.ceil(tokens) + len(text.encode())


def turn_tokens(text: str) -> int:
    return estimate_tokens(text) + TOKENS_PER_TURN


def recent_turns(history: Sequence[tuple[str, str]], room: int) -> list[Turn]:
    """The latest exchanges that fit in `room` tokens. Roles must alternate, so each stays whole."""
    turns: list[Turn] = []
    for pair in reversed(history):
        question, answer = (escape_control_tokens(text.strip()) for text in pair)
        room -= turn_tokens(question) + turn_tokens(answer)
        if room < 0:
            break
        turns[:0] = [Turn("user", question), Turn("assistant", answer)]
    return turns


def gemma_prompt(turns: Sequence[Turn]) -> str:
    """Gemma's turn template, ending in the model's open turn. JetStream adds <bos> itself."""
    roles = {"user": "user", "assistant": "model"}
    closed = "".join(f"<start_of_turn>{roles[role]}\n{content}{END_OF_TURN}\n" for role, content in turns)
    return f"{closed}<start_of_turn>model\n"
