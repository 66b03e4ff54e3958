"""The two tags that ruledx adds to Jinja: `{% settings %}` and `{% message %}`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from jinja2 import TemplateSyntaxError, nodes, pass_context
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context

# Not a valid Jinja name, so a template cannot reach the list that collects its messages.
OUTBOX = "<messages>"
ROLES = ("system", "developer", "user", "assistant")
FIELDS = ("outcome", "rules", "reason", "risk")
# The English words in values, rules, reply keys and follow-ups. A template can replace each one.
WORDS = {
    **{word: word for word in ("missing", "if", "then", "and", "in", "is missing", "is", *FIELDS)},
    "zero": "recorded as 0, which may mean not measured",
    "false": "These words of your reason are false:",
    "not given": "this was not given",
    "again": "Reply again in the same form and with the same outcome. "
    "Correct those words, or leave them out.",
}
# This matches a rule's keywords. It matches quoted names first, so that they are not translated.
_KEYWORD = re.compile(r'("(?:[^"\\]|\\.)*+")|(?<!\S)(?:if|then|and|in|is missing)(?!\S)')
_MOST_EXAMPLES = 100
_CHOICES: dict[str, tuple[Any, ...]] = {
    "rules": ("holding", "all", "none"),
    "reply": ("json", "text"),
    "schema": (True, False),
}


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class TemplateSettings:
    about: str = ""
    rules: Literal["holding", "all", "none"] = "holding"
    reply: Literal["json", "text"] = "json"
    # Whether the server is asked to enforce a schema on a JSON reply.
    schema: bool = True
    # The keys of a JSON reply, in the order in which the model writes them.
    fields: tuple[str, ...] = ("outcome", "rules", "reason")
    # How many training patients the variable `examples` holds.
    examples: int = 5
    # The template's replacements for some of WORDS.
    words: Mapping[str, str] = field(default_factory=dict)

    def word(self, name: str) -> str:
        return self.words.get(name, WORDS[name])

    def translated(self, rule_text: str) -> str:
        return _KEYWORD.sub(lambda found: found[1] or self.word(found[0]), rule_text)


class PromptTags(Extension):
    tags = {"settings", "message"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        tag = next(parser.stream)
        if tag.value == "settings":
            return nodes.ExprStmt(self._parse_settings(parser), lineno=tag.lineno)
        role = parser.parse_expression()
        if not (isinstance(role, nodes.Const) and role.value in ROLES):
            parser.fail(f"a message needs a role in quotes: {_either(ROLES)}", tag.lineno)
        body = parser.parse_statements(("name:endmessage",), drop_needle=True)
        block = nodes.CallBlock(self.call_method("_post", [role]), [], [], body, lineno=tag.lineno)
        if any(map(_is_message, block.find_all(nodes.CallBlock))):
            parser.fail("a message cannot hold another; close it with endmessage", tag.lineno)
        return block

    def _parse_settings(self, parser: Parser) -> nodes.Call:
        line, given = parser.stream.current.lineno, []
        while parser.stream.current.type != "block_end":
            name = parser.stream.expect("name")
            parser.stream.expect("assign")
            given.append(nodes.Keyword(name.value, parser.parse_expression(), lineno=name.lineno))
            parser.stream.skip_if("comma")
        return self.call_method("_declare", kwargs=given, lineno=line)

    def _declare(self, **settings: Any) -> None:
        """Marks the settings in the syntax tree, where `read_settings` finds them."""

    @pass_context
    def _post(self, context: Context, role: str, caller: Callable[[], str]) -> str:
        context[OUTBOX].append(Message(role, caller().strip()))
        return ""


def read_settings(tree: nodes.Template) -> TemplateSettings:
    given: dict[str, Any] = {}
    lines = {}
    for call in tree.find_all(nodes.Call):
        if _calls(call, "_declare"):
            for keyword in call.kwargs:
                if keyword.key in given:
                    raise TemplateSyntaxError(f"{keyword.key} is set twice", keyword.lineno)
                given[keyword.key], lines[keyword.key] = _setting(keyword), keyword.lineno
    if given.get("rules") == "none":
        given.setdefault("fields", ("outcome", "reason"))
    settings = TemplateSettings(**given)
    if "risk" in settings.fields and settings.reply != "json":
        raise TemplateSyntaxError('the field risk needs reply="json"', lines["fields"])
    if len({settings.word(name).strip().casefold() for name in FIELDS}) < len(FIELDS):
        raise TemplateSyntaxError("each key of a reply needs a word of its own", lines["words"])
    return settings


def check_placement(tree: nodes.Template) -> None:
    """Refuse text that would reach no message."""
    if not any(map(_is_message, tree.find_all(nodes.CallBlock))):
        return
    waiting: list[nodes.Node] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, nodes.Output):
            for part in node.nodes:
                if not isinstance(part, nodes.TemplateData) or part.data.strip():
                    blank = getattr(part, "data", "")
                    skipped = blank[: len(blank) - len(blank.lstrip())].count("\n")
                    raise TemplateSyntaxError(
                        "this text is outside every message; move it into one",
                        part.lineno + skipped,
                    )
        elif not isinstance(node, nodes.CallBlock | nodes.Macro | nodes.AssignBlock):
            waiting.extend(node.iter_child_nodes())


def _setting(keyword: nodes.Keyword) -> Any:
    name, node = keyword.key, keyword.value
    if isinstance(node, nodes.List):
        value: Any = tuple(getattr(item, "value", None) for item in node.items)
    elif isinstance(node, nodes.Dict):
        value = {getattr(x.key, "value", None): getattr(x.value, "value", None) for x in node.items}
    else:
        value = getattr(node, "value", None)
    if name in _CHOICES:
        valid, allowed = value in _CHOICES[name], _either(_CHOICES[name])
    elif name == "about":
        valid, allowed = isinstance(value, str), "text in quotes"
    elif name == "fields":
        valid = isinstance(value, tuple) and "outcome" in value
        valid = valid and len(set(value) & set(FIELDS)) == len(value)
        allowed = 'a list of "outcome" and, if you wish, "rules", "reason" and "risk"'
    elif name == "examples":
        valid = type(value) is int and 1 <= value <= _MOST_EXAMPLES
        allowed = f"a whole number from 1 to {_MOST_EXAMPLES}"
    elif name == "words":
        valid = isinstance(value, dict) and value.keys() <= WORDS.keys()
        valid = valid and all(isinstance(text, str) and text.strip() for text in value.values())
        allowed = f'like {{"missing": "fehlt"}}, with text for {_either(tuple(WORDS))}'
    else:
        known = ", ".join(TemplateSettings.__annotations__)
        raise TemplateSyntaxError(f"there is no setting {name!r}; use {known}", keyword.lineno)
    if not valid:
        raise TemplateSyntaxError(f"the setting {name} must be {allowed}", keyword.lineno)
    return value


def _either(choices: tuple[Any, ...]) -> str:
    return " or ".join(f'"{c}"' if isinstance(c, str) else str(c).lower() for c in choices)


def _calls(call: nodes.Call, method: str) -> bool:
    return isinstance(call.node, nodes.ExtensionAttribute) and call.node.name == method


def _is_message(block: nodes.CallBlock) -> bool:
    return _calls(block.call, "_post")
