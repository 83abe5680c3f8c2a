"""The keywords and patterns that `classify` tries before it asks a model."""

import unicodedata
from functools import lru_cache
from time import monotonic
from typing import Any

import regex

from perdure.core.signature import Signature
from perdure.errors import CallError
from perdure.tools.action import Action
from perdure.tools.threads import in_thread

MAX_SECONDS = 5.0

UNSPACED = "".join(rf"\p{{scx={s}}}" for s in ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"))
# A character that continues a word. An unspaced one doesn't, so "refund" is found in "我要refund".
WORD = rf"[\w--[{UNSPACED}]]"


def prepare_match(request: dict[str, Any]) -> Action:
    text: str = request["text"]
    rules = {label: [(rule, _compiled(rule)) for rule in written] for label, written in request["rules"].items()}

    def matching() -> list[str]:
        folded, deadline = _fold(text), monotonic() + MAX_SECONDS

        def matches(rule: str, pattern: regex.Pattern[str]) -> bool:
            left = max(deadline - monotonic(), 0.001)
            try:
                return bool(pattern.search(text if _is_pattern(rule) else folded, timeout=left, concurrent=True))
            except TimeoutError, MemoryError:
                message = f"The rules took more than {MAX_SECONDS:g} s, and stopped in {rule[:200]}. Simplify it."
                raise CallError("bad_rule", message) from None

        return [label for label, compiled in rules.items() if any(matches(*each) for each in compiled)]

    return Action(Signature("match", effect="read"), lambda key: in_thread(matching))


def rule_problem(rule: str) -> str | None:
    try:
        _compiled(rule)
    except CallError as error:
        return error.message
    return None


@lru_cache(maxsize=10_000)
def _compiled(rule: str) -> regex.Pattern[str]:
    if _is_pattern(rule):
        try:
            return regex.compile(rule[1:-1])
        except (regex.error, RecursionError, ValueError, KeyError) as error:
            raise CallError("bad_rule", f"The rule {rule[:200]} is not a valid pattern: {error}.") from None
    words = _fold(rule).split()
    if not words:
        raise CallError("bad_rule", "A rule is empty, so it would match any text.")
    before = f"(?<!{WORD})" if regex.match(WORD, words[0][0], regex.V1) else ""
    after = f"(?!{WORD})" if regex.match(WORD, words[-1][-1], regex.V1) else ""
    return regex.compile(before + r"\s+".join(map(regex.escape, words)) + after, regex.V1)


def _is_pattern(rule: str) -> bool:
    return len(rule) > 2 and rule[0] == rule[-1] == "/"


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
