"""Text as the terms that keyword search compares: stems of words, and pairs of letters where words have no spaces."""

import threading
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

import regex
import Stemmer
from py3langid.langid import MODEL_FILE, LanguageIdentifier

ENGLISH = "en"
MAX_WORD_CHARS = 80
MAX_QUERY_WORDS = 300

_JOINED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = r"\p{L}\p{M}\p{N}"
_RUNS = regex.compile(rf"([[{_JOINED}]&&[{_WORD}]]+)|([[{_WORD}]--[{_JOINED}]]+)", regex.V1)
_LETTERS = regex.compile(r"\X")
_HAN = regex.compile(r"\p{Han}")
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
_INVISIBLE = regex.compile(r"\p{Cf}")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)

# No other language uses these much, so they tell English without loading the identifier.
_ONLY_ENGLISH = frozenset("the and that with which this from are were have has you your it its be by".split())  # noqa: SIM905
_FUNCTION_WORDS = _ONLY_ENGLISH | frozenset(
    """a an of to in on at for as or is was been am do does did can could would should will i me my we our they their
    he she his her s t what who whom whose when where why how there if about any please""".split()  # noqa: SIM905
)

_loading = threading.Lock()


@cache
def _identifier() -> Any:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language_of(text: str, default: str = ENGLISH) -> str:
    """An ISO 639 code. Latin text that is too short or too terse to tell has the default."""
    words, latin = text.lower().split(), len(_NOT_LATIN.findall(text)) <= len(text) / 10
    if latin and sum(word in _ONLY_ENGLISH for word in words) > max(1, len(words) / 15):
        return ENGLISH
    with _loading:
        identifier = _identifier()
    language, confidence = identifier.classify(text[:2000])
    if latin and (confidence < 0.6 or language == "zxx"):
        return default
    return "zh" if language in ("wuu", "yue") else str(language)


def terms_of(text: str, language: str) -> list[str]:
    return [_stem(piece, language) if is_word else piece for piece, is_word in _pieces(text)]


def query_terms(query: str, languages: Iterable[str]) -> list[frozenset[str]]:
    """The forms of each word. A query is too short to show its language, so it is stemmed in all that a base has."""
    pieces = list(dict.fromkeys(_pieces(query)))
    if ENGLISH in languages:
        pieces = [piece for piece in pieces if piece[0] not in _FUNCTION_WORDS] or pieces
    forms = (frozenset(_stem(piece, one) if is_word else piece for one in languages) for piece, is_word in pieces)
    return list(dict.fromkeys(forms))[:MAX_QUERY_WORDS]


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    for joined, word in _RUNS.findall(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()):
        if word:
            yield word[:MAX_WORD_CHARS], True
            continue
        letters = [letter[:8] for letter in _LETTERS.findall(joined)]
        yield from ((letter, False) for letter in letters if len(letters) == 1 or _HAN.match(letter))
        yield from ((letters[at] + letters[at + 1], False) for at in range(len(letters) - 1))


@lru_cache(200_000)
def _stem(word: str, language: str) -> str:
    # Latin words inside Chinese or Thai are mostly English. A stemmer has state, so threads must not share one.
    name = ENGLISH if language in ("zh", "ja", "ko", "th") else language
    stem: str = Stemmer.Stemmer(name, 0).stemWord(word) if _has_stemmer(name) else word
    # In Vietnamese the accents tell words apart. Elsewhere people often leave them out.
    return stem if stem.isascii() or language == "vi" else _ACCENTS.sub("", unicodedata.normalize("NFD", stem))


@cache
def _has_stemmer(language: str) -> bool:
    try:
        Stemmer.Stemmer(language)
    except KeyError:
        return False
    return True
