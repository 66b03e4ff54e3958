"""Jinja's sandbox, narrowed so that rendering is repeatable and its time and memory are bounded.

The sandbox alone keeps a template from Python's internals, but lets it loop or grow for ever.
Here every value that a template builds is paid for from a budget, and the few operations that
can make a huge value in one step are priced before they run.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateRuntimeError, filters, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from ruledx.prompts.tags import PromptTags
from ruledx.prompts.values import to_json

MOST_STEPS = 500_000
MOST_CHARACTERS = 20_000_000
TEXT_METHODS = frozenset({"lower", "upper", "title", "strip", "split", "startswith", "endswith"})
_LARGEST_NUMBER = 10**100
_FILTERS = (
    "abs capitalize count d default dictsort first float groupby int items last length list lower "
    "map max min reject rejectattr reverse select selectattr sort string sum title trim truncate "
    "unique upper wordcount"
)
_BUILDERS = (nodes.BinExpr, nodes.Call, nodes.Concat, nodes.Dict, nodes.Filter, nodes.List)


@dataclass
class _Budget:
    steps: int = MOST_STEPS
    characters: int = MOST_CHARACTERS


_budget: ContextVar[_Budget] = ContextVar("budget")


def compile_tree(tree: nodes.Template, filename: str) -> Template:
    """Compile `tree`, which this changes. Its frames in a traceback will carry `filename`."""
    sandbox = environment()
    metered = _Metering().visit(tree).set_environment(sandbox)
    return Template.from_code(sandbox, sandbox.compile(metered, filename=filename), sandbox.globals)


def run(template: Template, variables: Mapping[str, Any]) -> str:
    token = _budget.set(_Budget())
    try:
        return template.render(variables)
    finally:
        _budget.reset(token)


def describe(error: Exception) -> str:
    """What went wrong in a running template, without the names of our classes."""
    if isinstance(error, OverflowError):
        return "a number is too large"
    return re.sub(r"'ruledx\.[\w.]+ object'", "this value", str(error))[:300] or repr(error)


@cache
def environment() -> ImmutableSandboxedEnvironment:
    sandbox = _Sandbox(
        extensions=[PromptTags],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    sandbox.globals = {name: sandbox.globals[name] for name in ("range", "dict", "namespace")}
    sandbox.filters = {name: sandbox.filters[name] for name in _FILTERS.split()} | {
        "format": _format,
        "indent": _indent,
        "join": _join,
        "replace": _replace,
        "round": _round,
        "tojson": to_json,
        "<paid>": _paid,
        "<turns>": _turns,
    }
    return sandbox


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, str | int | float):
            return attr in TEXT_METHODS
        return super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> None:
        """Leaves `str.format` to `is_safe_attribute`, which refuses it."""

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            return _format(left, *(right if isinstance(right, tuple) else [right]))
        if operator == "**":
            float(left) ** right  # overflows at once where an integer power would take hours
        elif operator == "*":
            for sequence, times in ((left, right), (right, left)):
                if isinstance(sequence, Sized) and isinstance(times, int):
                    _spend(len(str(sequence)) * max(times, 0))
        return super().call_binop(context, operator, left, right)


class _Metering(NodeTransformer):
    """Makes a template pay for each turn of a loop, and for all that it builds or prints."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.CallBlock | nodes.FilterBlock | nodes.AssignBlock):
            # Jinja needs their own call or filter left as it is.
            node.body = [self.visit(statement) for statement in node.body]
            return node
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.For):
            node.iter = _through("<turns>", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("<paid>", part) for part in node.nodes]
        elif isinstance(node, _BUILDERS) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            return _through("<paid>", node)
        return node


def _through(name: str, value: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno)


def _spend(characters: int) -> None:
    budget = _budget.get()
    budget.steps -= 1
    budget.characters -= characters
    if budget.steps < 0:
        raise TemplateRuntimeError(f"it takes over {MOST_STEPS:,} steps; shorten its loops")
    if budget.characters < 0:
        raise TemplateRuntimeError(
            f"it builds over {MOST_CHARACTERS:,} characters; make it write less"
        )


@pass_context  # which also keeps Jinja from working it out while compiling
def _paid(context: Context, value: Any) -> Any:
    if isinstance(value, str | range):
        _spend(len(value))
    elif isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
        raise OverflowError
    else:
        _spend(len(str(value)) if isinstance(value, list | tuple | dict | Namespace) else 0)
    return value


@pass_context
def _turns(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _spend(0)
        yield item


def _format(pattern: Any, *values: Any) -> str:
    for field in re.findall(r"%[-+ #]*([\d.*]*)", str(pattern)):
        if "*" in field:
            raise TemplateRuntimeError("a format cannot take its width from a value")
        _spend(sum(map(int, re.findall(r"\d+", field))))
    return str(pattern) % values


def _indent(text: Any, width: int = 4, first: bool = False) -> str:
    _spend(max(int(width), 0) * (str(text).count("\n") + 1))
    return filters.do_indent(str(text), int(width), first)


def _join(items: Iterable[Any], d: str = "", attribute: str | None = None) -> str:
    pick = filters.make_attrgetter(environment(), attribute)
    texts = [str(pick(item)) for item in items]
    _spend(len(texts) * len(str(d)))
    return str(d).join(texts)


def _replace(text: Any, old: str, new: str, count: int = -1) -> str:
    _spend(str(text).count(str(old)) * len(str(new)))
    return str(text).replace(str(old), str(new), count)


def _round(number: float, precision: int = 0) -> float:
    return round(float(number), precision)
