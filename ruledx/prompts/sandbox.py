"""Jinja's sandbox, narrowed so that the same patient always gets the same prompt, soon.

The few operations that can make a huge value in one step pay for it before they run.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sized
from functools import cache, partial
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateRuntimeError, filters, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ruledx.prompts import budget
from ruledx.prompts.tags import PromptTags
from ruledx.prompts.values import NoReading, to_json

_PLAIN_METHODS = {"lower", "upper", "title", "strip", "split", "startswith", "endswith"}
TEXT_METHODS = frozenset({*_PLAIN_METHODS, "format", "join", "replace"})
_PLAIN_FILTERS = (
    "abs capitalize count d default dictsort first groupby items last length list lower map max "
    "min reject rejectattr reverse select selectattr sort string sum title trim truncate unique "
    "upper wordcount"
)


def compile_tree(tree: nodes.Template, filename: str) -> Template:
    """Compile `tree`, which this changes. Its frames in a traceback will carry `filename`."""
    sandbox = environment()
    metered = budget.Metering().visit(tree).set_environment(sandbox)
    return Template.from_code(sandbox, sandbox.compile(metered, filename=filename), sandbox.globals)


def describe(error: Exception) -> str:
    """What went wrong in a running template, without the names of our modules."""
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
    sandbox.filters = {
        **{name: sandbox.filters[name] for name in _PLAIN_FILTERS.split()},
        **budget.FILTERS,
        "float": _keeping_gaps(filters.do_float),
        "int": _keeping_gaps(filters.do_int),
        "round": _keeping_gaps(lambda number, precision=0: round(float(number), precision)),
        "format": _format,
        "indent": _indent,
        "join": _join,
        "replace": _replace,
        "tojson": to_json,
    }
    return sandbox


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, str | int | float):
            return attr in _PLAIN_METHODS
        return super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        """Jinja's hook for a method that it must not hand over as it is."""
        text, name = getattr(value, "__self__", None), getattr(value, "__name__", None)
        if not isinstance(text, str):
            return None
        if name == "format":
            _pay_for_widths(re.findall(r"\{[^{}:]*:([^}]*)", text))
            return super().wrap_str_format(value)
        return {"join": partial(_join, d=text), "replace": partial(_replace, text)}.get(str(name))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            return _format(left, *(right if isinstance(right, tuple) else [right]))
        if operator == "**":
            float(left) ** right  # overflows at once where an integer power would take hours
        elif operator == "*":
            for sequence, times in ((left, right), (right, left)):
                if isinstance(sequence, Sized) and isinstance(times, int):
                    budget.spend(len(str(sequence)) * max(times, 0))
        return super().call_binop(context, operator, left, right)


def _keeping_gaps(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's own `int` would show a missing value as 0."""
    return lambda value, *a, **k: value if isinstance(value, NoReading) else convert(value, *a, **k)


def _pay_for_widths(specifications: Iterable[str]) -> None:
    for specification in specifications:
        if "*" in specification or "{" in specification:
            raise TemplateRuntimeError("a format cannot take its width from a value")
        budget.spend(sum(map(int, re.findall(r"\d+", specification))))


def _format(pattern: Any, *values: Any) -> str:
    _pay_for_widths(re.findall(r"%[-+ #]*([\d.*]*)", str(pattern)))
    return str(pattern) % values


def _indent(text: Any, width: int = 4, first: bool = False) -> str:
    budget.spend(max(int(width), 0) * (str(text).count("\n") + 1))
    return filters.do_indent(str(text), int(width), first)


def _join(items: Iterable[Any], d: str = "", attribute: str | None = None) -> str:
    pick = filters.make_attrgetter(environment(), attribute)
    texts = [str(pick(item)) for item in items]
    budget.spend(len(texts) * len(str(d)))
    return str(d).join(texts)


def _replace(text: Any, old: str, new: str, count: int = -1) -> str:
    budget.spend(str(text).count(str(old)) * len(str(new)))
    return str(text).replace(str(old), str(new), count)
