"""Bounds on the time and memory that one rendering may take.

Jinja's sandbox keeps a template from Python's internals, but lets it loop or grow for ever. So the
syntax tree is rewritten to pay, from a budget, for each turn of a loop and each value it handles.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateRuntimeError, nodes, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from ruledx.prompts.values import Lines

MOST_STEPS = 500_000
MOST_CHARACTERS = 20_000_000
_LARGEST_NUMBER = 10**100
_BUILDERS = (nodes.BinExpr, nodes.Call, nodes.Concat, nodes.Dict, nodes.Filter, nodes.List)


@dataclass
class _Budget:
    steps: int = MOST_STEPS
    characters: int = MOST_CHARACTERS


_budget: ContextVar[_Budget] = ContextVar("budget")


@contextmanager
def fresh() -> Iterator[None]:
    token = _budget.set(_Budget())
    try:
        yield
    finally:
        _budget.reset(token)


def spend(characters: int, steps: int = 1) -> None:
    budget = _budget.get()
    budget.steps -= steps
    budget.characters -= characters
    if budget.steps < 0:
        raise TemplateRuntimeError(f"it takes over {MOST_STEPS:,} steps; shorten its loops")
    if budget.characters < 0:
        raise TemplateRuntimeError(f"it handles over {MOST_CHARACTERS:,} characters; write less")


def pay_for(value: Any) -> None:
    if isinstance(value, str):
        spend(len(value))
    elif isinstance(value, list | tuple | dict):
        for part in value.items() if isinstance(value, dict) else value:
            pay_for(part)
    elif isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
        raise OverflowError
    elif isinstance(value, Namespace):
        spend(len(repr(value)))
    else:
        spend(0, len(value) if isinstance(value, range) else 1)


# Taking the context keeps Jinja from running these while it compiles.
@pass_context
def _paid(context: Context, value: Any) -> Any:
    # What `select` and `map` give is used up by one look, and would print as an address.
    if isinstance(value, Iterator) and not isinstance(value, LoopContext):
        value = Lines(_turns(context, value))
    pay_for(value)
    return value


@pass_context
def _printed(context: Context, value: Any) -> str:
    text = str(value)
    if callable(value):
        raise TemplateRuntimeError("this prints a function; put () after it")
    spend(len(text))
    return text


@pass_context
def _turns(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        spend(0)
        yield item


# Not valid Jinja names, so only `Metering` can use them.
FILTERS = {"<paid>": _paid, "<printed>": _printed, "<turns>": _turns}


class Metering(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.CallBlock | nodes.FilterBlock | nodes.AssignBlock):
            # Jinja needs their own call or filter left as it is.
            node.body = [self.visit(statement) for statement in node.body]
            return node
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.For):
            node.iter = _through("<turns>", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("<printed>", part) for part in node.nodes]
        elif isinstance(node, nodes.Operand):
            node.expr = _through("<paid>", node.expr)
        elif isinstance(node, nodes.Filter) and isinstance(node.node, nodes.Name):
            node.node = _through("<paid>", node.node)
        if isinstance(node, _BUILDERS) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            return _through("<paid>", node)
        return node


def _through(name: str, value: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno)
