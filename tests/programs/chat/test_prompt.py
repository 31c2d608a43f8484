import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gke_ai.programs.chat.prompt import (
    Turn,
    escape_control_tokens,
    estimate_tokens,
    gemma_prompt,
    recent_turns,
    turn_tokens,
)

pytestmark = pytest.mark.chat

CONTROL_TOKENS = [
    *("<bos>", "<eos>", "<pad>", "<unused42>", "[@BOS@]", "<start_of_turn>", "<end_of_turn>"),
    *("<start_of_image>", "<image_soft_token>", "<|turn>", "<turn|>", "<|think|>", '<|"|>'),
]
FRAGMENTS = [*CONTROL_TOKENS, "<", ">", "|", "<start_of", "<end_of", "_turn>", "turn", "model\n", " "]


def test_the_template_ends_in_the_models_open_turn():
    turns = [Turn("user", "Hi"), Turn("assistant", "Hello."), Turn("user", "Bye")]
    assert gemma_prompt(turns) == (
        "<start_of_turn>user\nHi<end_of_turn>\n"
        "<start_of_turn>model\nHello.<end_of_turn>\n"
        "<start_of_turn>user\nBye<end_of_turn>\n"
        "<start_of_turn>model\n"
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_no_text_spells_a_control_token_and_only_spaces_are_added(text):
    escaped = escape_control_tokens(text)
    assert [token for token in CONTROL_TOKENS if token in escaped] == []
    assert escaped.replace(" ", "") == text.replace(" ", "")


def test_ordinary_markup_is_left_alone():
    code = "<div>List<String> a[0] <= b |> c <my_tag></div>"
    assert escape_control_tokens(code) == code


# The larger count of Gemma 1's and Gemma 3's SentencePiece models.
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The quick brown fox jumps over the lazy dog.", 10),
        ("3.14159265358979 2027-01-02 1,000,000", 37),
        ("张量处理器是一种专门用于机器学习的芯片。", 11),
        ("テンソル処理装置は機械学習のための集積回路です。", 13),
        ("텐서 처리 장치는 기계 학습을 위한 칩입니다.", 16),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.", 21),
        ("𠀀𠀁𠀂 \U0001fae9\U0001fa75🦾", 22),
        ("9f8e7d6c-5b4a-4c3d-8e2f-1a0b9c8d7e6f", 36),
        ("qZx8Kp2LmVw0RtYb7NcJd4HgFs==", 19),
        ("for i in range(10): print(f'{i:>3}')", 16),
    ],
)
def test_the_estimate_is_high_but_not_wasteful(text, tokens):
    assert tokens <= estimate_tokens(text) <= 3 * tokens


def test_trimming_drops_the_oldest_whole_exchanges():
    history = [("first", "1"), ("second", "2"), ("third", "3")]
    room = sum(turn_tokens(text) for pair in history[1:] for text in pair)
    assert [turn.content for turn in recent_turns(history, room)] == ["second", "2", "third", "3"]
    assert [turn.content for turn in recent_turns(history, room - 1)] == ["third", "3"]


def test_trimming_leaves_no_gap_in_the_conversation():
    assert recent_turns([("short", "yes"), ("long", "9" * 100)], room=50) == []
