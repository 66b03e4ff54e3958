"""Finding names and labels however they are spelt, and the patterns that all parsers share."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ruledx.data.schema import Outcome
from ruledx.rules.rule import quoted

ANSWER_NAMES = ("outcome", "diagnosis", "verdict", "answer", "prediction", "conclusion")
ARROW = r"(?:={1,2}>|-{1,2}>|[⇒→⟹⟶]|\\(?:long)?rightarrow|\bthen\b|\bimplies\b)"
RULE_ID = r"(?<![\w.])R\d{1,6}(?!\w)"
_JOINER = r"[\s_-]{0,3}"
_BETWEEN_WORDS = re.compile(
    r"(?<=[^\W_])[\s_-]+(?=[^\W_])|(?<=[a-z])(?=[A-Z][a-z])|(?<=^no[nt])(?=[a-z]{3})"
)
_WHOLE_NUMBER = re.compile(r"-?\d+")


def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


class Vocabulary[T]:
    """Finds known names whatever their case, spaces, hyphens and underscores; longest first."""

    def __init__(self, meanings: Mapping[str, T]) -> None:
        self._exact = dict(meanings)
        # A prompt shows a name with quotes or control characters in JSON escapes, so accept that
        # too.
        for name, meaning in meanings.items():
            if not name.isprintable() or '"' in name or "\\" in name:
                self._exact.setdefault(quoted(name)[1:-1], meaning)
        self._loose: dict[str, set[T]] = {}
        for name, meaning in self._exact.items():
            self._loose.setdefault(_loosely(name), set()).add(meaning)
        self.pattern = any_of(self._exact)

    def get(self, text: str) -> T | None:
        """What a name means. None if it is unknown, or if it loosely matches two names."""
        if text in self._exact:
            return self._exact[text]
        meanings = self._loose.get(_loosely(text), ())
        return next(iter(meanings)) if len(meanings) == 1 else None


def any_of(names: Iterable[str]) -> str:
    longest_first = sorted(filter(str.strip, names), key=len, reverse=True)
    return f"(?:{'|'.join(map(_pattern, longest_first)) or '(?!)'})"


@lru_cache(maxsize=32)
def labels(outcome: Outcome) -> Vocabulary[bool]:
    return Vocabulary(
        {
            **dict.fromkeys(outcome.positive_labels, True),
            **dict.fromkeys(outcome.negative_labels, False),
            outcome.positive: True,
            outcome.negative: False,
        }
    )


def _pattern(name: str) -> str:
    if _WHOLE_NUMBER.fullmatch(name):
        return rf"{name}(?:\.0{{1,6}})?(?!\w|[.,]\d)"
    words = _JOINER.join(map(re.escape, _BETWEEN_WORDS.split(name)))
    return words + (r"(?![^\W_]|_\w)" if name[-1].isalnum() else "")


def _loosely(name: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", _BETWEEN_WORDS.sub("", name.strip()).casefold())
