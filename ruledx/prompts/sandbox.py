"""Jinja's sandbox, set up so that the same patient always gets the same prompt.

It stops a template from reading files or Python's internals. It does not limit the running time.
"""

from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any

from jinja2 import StrictUndefined, TemplateRuntimeError, filters
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ruledx.prompts.tags import PromptTags
from ruledx.prompts.values import Lines, NoReading, to_json

_JINJA_FILTERS = (
    "abs capitalize count d default dictsort first format groupby items join last length list "
    "lower map max min reject rejectattr replace reverse select selectattr sort string sum title "
    "trim truncate unique upper wordcount"
)


@cache
def environment() -> ImmutableSandboxedEnvironment:
    sandbox = _Sandbox(
        extensions=[PromptTags],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        finalize=_printed,
    )
    sandbox.globals = {name: sandbox.globals[name] for name in ("range", "dict", "namespace")}
    sandbox.filters = {
        **{name: _giving_lines(sandbox.filters[name]) for name in _JINJA_FILTERS.split()},
        "float": _keeping_missing(filters.do_float),
        "int": _keeping_missing(filters.do_int),
        "round": _keeping_missing(lambda number, precision=0: round(float(number), precision)),
        "indent": _indent,
        "tojson": to_json,
    }
    return sandbox


class _Sandbox(ImmutableSandboxedEnvironment):
    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        """Jinja's hook for text methods. Here `join` and `replace` also take labels and numbers."""
        if isinstance(getattr(value, "__self__", None), str):
            if value.__name__ == "join":
                return lambda items: value(map(str, items))
            if value.__name__ == "replace":
                return lambda old, new, count=-1: value(str(old), str(new), count)
        return super().wrap_str_format(value)


def _printed(value: object) -> str:
    text = str(value)  # do this first: it raises the right error for an undefined name
    if callable(value):
        raise TemplateRuntimeError("this prints a function; put () after it")
    return text


def _indent(value: object, width: int = 4, first: bool = False) -> str:
    return filters.do_indent(str(value), int(width), first)


def _giving_lines(apply: Callable[..., object]) -> Callable[..., object]:
    """Filters such as `select` give an iterator, which cannot be printed, counted or used twice."""

    @wraps(apply)
    def applied(*args: object, **kwargs: object) -> object:
        result = apply(*args, **kwargs)
        return Lines(result) if isinstance(result, Iterator) else result

    return applied


def _keeping_missing(convert: Callable[..., object]) -> Callable[..., object]:
    """Jinja's own `int` would show a missing value as 0."""
    return lambda value, *a, **k: value if isinstance(value, NoReading) else convert(value, *a, **k)
