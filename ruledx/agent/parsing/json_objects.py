"""Finding the JSON objects in a reply: alone, in a code block or among other text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPENING = re.compile(r"""\{\s*+(?:["']|\w{1,40}\s?:)""")
# The closing quote is optional, so that an unclosed string is read once and not at every quote.
_STRING = r""""(?:[^"\\]|\\.)*+"?|(?<![\w'])'(?:[^'\\\n]|\\.|'(?=\w))*+'?"""
_STRUCTURE = re.compile(rf"{_STRING}|[{{}}]", re.DOTALL)
_LOOSE = re.compile(rf"{_STRING}|,\s*+(?=[\]}}])|[^\W\d]\w*+|[\d.][\w.+-]*+", re.DOTALL)


class JsonFields(list[tuple[str, object]]):
    """An object's names and values. A repeated name is kept, since it may give two answers."""


@dataclass(frozen=True)
class JsonObject:
    start: int
    end: int
    # This is None if the object is never closed, or cannot be read.
    fields: JsonFields | None
    closed: bool


def find_objects(text: str) -> Iterator[JsonObject]:
    position = 0
    while opening := _OPENING.search(text, position):
        end = _closing(text, opening.start())
        if end is None:
            yield JsonObject(opening.start(), len(text), None, closed=False)
            return
        source, position = text[opening.start() : end], end
        fields = _loads(source) or _loads(_LOOSE.sub(_as_json, source))
        yield JsonObject(opening.start(), end, fields, closed=True)


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    return None


def _loads(source: str) -> JsonFields | None:
    try:
        # Numbers stay as written, to be compared with labels.
        return json.loads(
            source, strict=False, object_pairs_hook=JsonFields, parse_int=str, parse_float=str
        )
    except ValueError, RecursionError:
        return None


def _as_json(token: re.Match[str]) -> str:
    """Repair what models commonly get wrong: single quotes, bare words and trailing commas."""
    text = token[0]
    if text[0] == ",":
        return ""
    if text[0] == "'":
        return json.dumps(text[1:-1].replace("\\'", "'"))
    return text if text[0] == '"' or text == "null" else json.dumps(text)
