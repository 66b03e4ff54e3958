"""Reading a reply: its outcome, what it cites and its reason. An unclear reply is no vote."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ruledx.agent.parsing.answers import Answer, ProseParser, prose_parser
from ruledx.agent.parsing.citation_lists import MAX_CITATIONS, cited_in_prose, split_citations
from ruledx.agent.parsing.json_objects import JsonFields, JsonObject, find_objects
from ruledx.agent.parsing.vocabulary import ANSWER_NAMES, Vocabulary, labels
from ruledx.data.schema import Schema
from ruledx.data.vocabulary import FLAGS

_TAG = r"(?:think(?:ing)?|thought|reasoning|scratchpad)"
_THINKING = re.compile(
    rf"(?P<end></{_TAG}>|\[/THINK\]|<\|channel\|>final<\|message\|>)"
    rf"|<{_TAG}>|\[THINK\]|<\|channel\|>analysis",
    re.IGNORECASE,
)
_ANSWER_TAG = re.compile(r"(?i)<(/?)(?:answer|outcome)>")
_MEANT_AS_JSON = re.compile(r'(?i)\{\s*+"|outcome')
_FLAGS = Vocabulary(FLAGS)
_CITATION_NAMES = ("rules", "citations", "cited_rules", "rule_ids", "rule")
_REASON_NAMES = ("reason", "explanation", "justification", "reasoning")
_REASON = re.compile(r"(?i)\b(?:reason|explanation|justification)\W{0,3}[:=][ *]{0,4}([^\n]+)")
# A bare 85 is refused, since it may be a percentage, a score or a slip.
_RISK = re.compile(r"\s*+((?:\d*+\.)?\d++(?:[eE]-?\d{1,3})?)\s*+(%?)\s*+")


@dataclass(frozen=True)
class ParsedReply:
    outcome: bool | None
    citations: tuple[str, ...] = ()
    reason: str = ""
    # If `outcome` is None, this says why the reply does not count as a vote.
    problem: str = ""
    risk: float | None = None


def parse_reply(text: str, schema: Schema, keys: Mapping[str, str] = {}) -> ParsedReply:
    """Read a reply. `keys` maps each field to the JSON key that the template asks for."""
    answer = text if _is_one_object(text.strip()) else without_thinking(text)
    if not answer.strip():
        problem = "no answer after the reasoning" if text.strip() else "empty"
        return ParsedReply(None, problem=problem)
    answer = _ANSWER_TAG.sub(lambda tag: "\n" if tag[1] else "\nOutcome: ", answer)
    objects = [_renamed(found, keys) for found in find_objects(answer) if _is_json(found, answer)]
    if objects and not objects[-1].closed:
        return ParsedReply(None, problem="cut off inside its JSON")
    in_json = dict(_json_answers(objects, schema))
    prose, answers = _blank_out(answer, objects), list(in_json)
    # Most replies are one JSON object and nothing else. They skip the slow reading of prose.
    if prose.strip():
        answers = _prose_parser(schema).answers(prose, answers)
    if not answers:
        return ParsedReply(None, problem="without an outcome")
    final, given = answers[-1], [each for each in answers if each.outcome is not None]
    if {each.outcome for each in given} != {final.outcome} or not any(each.firm for each in given):
        return ParsedReply(None, problem="ambiguous, or not one of the two outcomes")
    agreeing = [fields for said, fields in in_json.items() if said.outcome == final.outcome]
    if agreeing:
        cited, reason = _cited(agreeing[-1]), _reason(agreeing[-1])
    else:
        cited = cited_in_prose(prose, answers)
        reason = next(reversed(_REASON.findall(prose)), "")
    risk = _risk(agreeing[-1]) if agreeing and "risk" in keys else None
    if "risk" in keys and risk is None:
        return ParsedReply(None, problem="without a risk from 0 to 1")
    citations = tuple(dict.fromkeys(cited))[:MAX_CITATIONS]
    return ParsedReply(final.outcome, citations, reason.strip(), risk=risk)


def _renamed(found: JsonObject, keys: Mapping[str, str]) -> JsonObject:
    names = {key.strip().casefold(): name for name, key in keys.items() if key != name}
    if found.fields is None:
        return found
    renamed = ((names.get(key.strip().casefold(), key), value) for key, value in found.fields)
    return replace(found, fields=JsonFields(renamed))


def _risk(fields: JsonFields) -> float | None:
    """The risk that a reply gives, as a probability or with a % sign. None if there is not one."""
    risks = set()
    for value in _values(fields, ("risk",)):
        if not isinstance(value, str) or not (found := _RISK.fullmatch(value)):
            return None
        risks.add(float(found[1]) / (100 if found[2] else 1))
    return risks.pop() if len(risks) == 1 and max(risks) <= 1 else None


def _is_one_object(text: str) -> bool:
    """Whether the text is one JSON object, so that its reasoning tags are inside strings."""
    found = next(find_objects(text), None) if _THINKING.search(text) else None
    return found is not None and found.fields is not None and found.end - found.start == len(text)


def _is_json(found: JsonObject, text: str) -> bool:
    """Whether braces hold JSON. Unreadable ones are prose, unless they look like an answer."""
    return found.fields is not None or bool(_MEANT_AS_JSON.search(text, found.start, found.end))


def without_thinking(text: str) -> str:
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _THINKING.finditer(text):
        if not thinking:
            # A server may put the opening tag in the prompt, so that only the end is seen.
            kept = [] if tag["end"] else [*kept[-8:], text[position : tag.start()]]
        position, thinking = tag.end(), not tag["end"]
    return "" if thinking else "\n".join([*kept, text[position:]])


def _prose_parser(schema: Schema) -> ProseParser:
    return prose_parser(schema.outcome, tuple(schema.names))


def _json_answers(objects: list[JsonObject], schema: Schema) -> Iterator[tuple[Answer, JsonFields]]:
    names = ("outcome", schema.outcome.name.casefold(), *ANSWER_NAMES)
    for found in objects:
        fields = found.fields
        if fields is None:
            # This unreadable object may change the answer, so an earlier answer cannot be trusted.
            yield Answer(found.start, found.end, None), JsonFields()
            continue
        wrapped = _values(fields, (*names, "result", "response"))
        if len(fields) == 1 and wrapped and isinstance(wrapped[0], JsonFields):
            fields = wrapped[0]
        if values := _values(fields, names):
            said = {_label(value, schema) for value in values}
            yield Answer(found.start, found.end, said.pop() if len(said) == 1 else None), fields


def _label(value: object, schema: Schema) -> bool | None:
    if not isinstance(value, str | bool):
        return None
    outcome, text = schema.outcome, str(value)
    if (said := labels(outcome).get(text)) is not None:
        return said
    # `true` or `yes` names an outcome only if the outcome's own labels mean yes and no.
    is_yes_or_no = _FLAGS.get(outcome.positive) and _FLAGS.get(outcome.negative) is False
    if is_yes_or_no and (said := _FLAGS.get(text)) is not None:
        return said
    return _prose_parser(schema).label(text)


def _values(fields: JsonFields, names: tuple[str, ...]) -> list[object]:
    """All the values under the first of `names` that is there."""
    for name in names:
        if values := [value for key, value in fields if key.strip().casefold() == name]:
            return values
    return []


def _cited(fields: JsonFields) -> list[str]:
    cited = []
    for value in _values(fields, _CITATION_NAMES):
        for item in value if type(value) is list else [value]:
            if isinstance(item, JsonFields):
                parts = _values(item, ("id", "rule_id")) + _values(item, ("rule", "text"))
                item = ": ".join(part for part in parts if isinstance(part, str))
            if isinstance(item, str):
                cited += split_citations(item)
    return cited


def _reason(fields: JsonFields) -> str:
    return " ".join(text for text in _values(fields, _REASON_NAMES) if isinstance(text, str))


def _blank_out(text: str, objects: list[JsonObject]) -> str:
    """The text around the objects, at the same positions."""
    pieces, position = [], 0
    for found in objects:
        pieces += [text[position : found.start], "\n" * (found.end - found.start)]
        position = found.end
    return "".join([*pieces, text[position:]])
