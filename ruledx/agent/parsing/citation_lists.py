"""Finding the list of cited rules in a reply, and cutting it into single citations."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from ruledx.agent.parsing.answers import Answer
from ruledx.agent.parsing.vocabulary import ARROW, RULE_ID, compiled

# This is more than the rules in a paper's list (400). It bounds the work on a runaway reply.
MAX_CITATIONS = 500
_HEADING = re.compile(
    r"(?i)(?<!opposing )(?<!other )\b(?:rules|citations)(?: (?:used|cited|applied))?"
    r"""[ *_`"']{0,4}(?:=(?!>)|:)[\s*]{0,8}"""
)
_LIST_END = re.compile(
    r"(?i)\b(?:reason|explanation|justification|(?:opposing|other) rules)\W{0,3}[:=]"
    r"|(?<=[\])])['’\"]?\.\s|(?<=\S)[ \r]?\n[ \r]?\n(?!\s{0,8}(?:[-*•\[]|\d+[.)]|R\d))"
    r"|\n(?:th(?:e|is|ese|us|erefore)|so|hence|based on)\b"
)
_QUOTED = r'"(?:[^"\\\n]|\\.){0,400}+"'
# A semicolon or an arrow inside quotes, or inside "(weight ...)", does not end a citation.
_UNSPLIT = re.compile(rf"{_QUOTED}|\(weight[^()\n]{{0,80}}\)")
_ONLY_QUOTED = re.compile(rf"(?:{_QUOTED}|[\s,;\[\]])++")
_BULLET = re.compile(r"^(?:[-*•]|\d{1,3}[.)])\s+")
_ARROW = compiled(ARROW)
_ID = compiled(RULE_ID)
_ONLY_IDS = re.compile(r"(?i)(?:R\d{1,6}\b|\band\b|\W)++")
_ONLY_NUMBERS = re.compile(r"(?i)(?:(?:rule ?)?\d{1,6}\b|[\s,\[\]])++")
_SEPARATOR = re.compile(rf"""(?i)[;\n]|,\s?(?:and )?(?=["'*\[]{{0,2}}{RULE_ID}(?!\(| ?[<>=]))""")
# Two arrows mean two rules. The text between them is cut at the first of these patterns that
# matches.
_BOUNDARIES = [
    compiled(boundary)
    for boundary in (
        r"""(?<=[\])"']),\s{0,3}(?=["']?\[)""",
        r"(?<=\]),\s{0,3}(?=[^\W\d])",
        r",\s{0,3}(?=\W?if\b)",
        r"outcome ?\([^()]{1,80}\)(?P<cut>,)\s{0,3}",
        r"(?<=\)),\s{0,3}",
        r",\s{0,3}",
    )
]
_NOTHING = re.compile(r"(?i)\W*+(?:none|n/a|no rules?|null)?\W*+")


def cited_in_prose(text: str, answers: Sequence[Answer]) -> list[str]:
    """The citations in the last list of rules, or else the ids in the sentence with the answer."""
    headings = list(_HEADING.finditer(text))
    if not headings:
        after = text[answers[-1].end :]
        return _ID.findall(re.split(r"\.\s|\n|\bbut\b|though\b|despite", after)[0])
    start = headings[-1].end()
    ends = [each.start for each in answers if each.start >= start]
    if closing := _LIST_END.search(text, start):
        ends.append(closing.start())
    listed = text[start : min(ends, default=len(text))]
    first_line = listed.partition("\n")[0].strip()
    is_whole = first_line.endswith("]") and first_line.count("[") == first_line.count("]")
    lines = [first_line] if is_whole and not _ARROW.search(listed) else listed.split("\n")
    # After the first line, a line with no digit, arrow or bracket is taken for a comment.
    kept = [lines[0], *(line for line in lines[1:] if re.search(r"[\d=⇒→(]", line))]
    return split_citations("\n".join(kept))


def split_citations(text: str) -> list[str]:
    is_list = _ONLY_QUOTED.fullmatch(text)
    texts = [each[1:-1] for each in re.findall(_QUOTED, text)] if is_list else [text]
    cited = (citation for each in texts for item in _items(each) for citation in _ids_or_rule(item))
    return list(islice((each for each in cited if not _NOTHING.fullmatch(each)), MAX_CITATIONS))


def _items(text: str) -> Iterator[str]:
    masked = _UNSPLIT.sub(
        lambda found: found[0][0] + "_" * (len(found[0]) - 2) + found[0][-1], text
    )
    start = 0
    for separator in chain(_SEPARATOR.finditer(masked), [None]):
        end = separator.start() if separator else len(text)
        for one, other in pairwise(_ARROW.finditer(masked, start, end)):
            found = (each.search(masked, one.end(), other.start()) for each in _BOUNDARIES)
            if cut := next(filter(None, found), None):
                yield text[start : cut.start(cut.lastindex or 0)]
                start = cut.end()
        yield text[start:end]
        start = separator.end() if separator else end


def _ids_or_rule(item: str) -> list[str]:
    item = _BULLET.sub("", item.strip())
    if _ONLY_IDS.fullmatch(item):
        return _ID.findall(item)
    if _ONLY_NUMBERS.fullmatch(item):
        return re.findall(r"(?i)(?:rule ?)?\d+", item)
    return [_trimmed(item)]


def _trimmed(rule: str) -> str:
    """A cited rule without any bracket that belongs to the list around it."""
    rule = rule.strip(" \t\r,.`‘’")
    surplus = rule.count("[") - rule.count("]")
    if surplus > 0 and rule.startswith("["):
        return rule[1:].lstrip()
    return rule[:-1].rstrip() if surplus < 0 and rule.endswith("]]") else rule
