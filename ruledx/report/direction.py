"""Keep a right-to-left name from reversing the text around it when it is drawn.

Left alone, `22 <= name <= 59` is drawn as `22 <= 59 => name`. Stored text is never changed.
"""

import html
import re

from markupsafe import Markup, escape

_LETTER = r"\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_WORDS = rf"""[{_LETTER}](?:[{_LETTER}0-9 _.\/%+'"\u200c\u200d-]*[{_LETTER}])?"""
# This matches right-to-left words, with any number or brackets that end the name. The page's
# scripts/dom.js is given the same pattern.
RIGHT_TO_LEFT = re.compile(rf"({_WORDS}(?:[ _-]?[0-9]+(?![.,]?[0-9]))?(?: ?\({_WORDS}\))?)")
_TAG_AND_TEXT = re.compile(r"(<(?!option|script|style|textarea)[^<>]*>)([^<]+)")


def isolated(text: str) -> str:
    """Isolate names in a plot by left-to-right marks. Fewer programs know Unicode's isolates."""
    return RIGHT_TO_LEFT.sub("\u200e\\1\u200e", text)


def isolated_html(markup: str) -> Markup:
    """Isolate names in a page by `bdi` elements, so that copied text has no hidden marks."""

    def isolate(found: re.Match[str]) -> str:
        tag, text = found.groups()
        if text.isascii():
            return found[0]
        parts = enumerate(map(escape, RIGHT_TO_LEFT.split(html.unescape(text))))
        return tag + "".join(f"<bdi>{part}</bdi>" if at % 2 else part for at, part in parts)

    return Markup(_TAG_AND_TEXT.sub(isolate, markup))
