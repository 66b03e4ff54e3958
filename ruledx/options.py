"""An option is declared once, as a field with its default, range and help.

Commands build their flags from these fields, and Python functions their keywords and docstrings.
"""

import reprlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from textwrap import indent
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from ruledx.errors import RuledxError

_NOUNS = {
    Any: "a name or a path",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    dict: "a dict",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def _texts(values: object) -> tuple[str, ...]:
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(dict.fromkeys(map(str, several)))


# A Python caller may give a label or a column name as a number or a boolean.
Text = Annotated[str, BeforeValidator(str)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


def option(
    default: object, text: str, *, metavar: str = "", shown: str = "", **bounds: float
) -> Any:
    """A field of Options. `shown` is the default in words, and `bounds` are pydantic's."""
    extra = {"metavar": metavar, "shown": shown, "bounds": bounds}
    return Field(default, description=text, json_schema_extra=extra, **bounds)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Option:
    """One declared field, as help and errors describe it."""

    name: str
    field: FieldInfo

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def annotation(self) -> Any:
        """The declared type, or the first type of a union."""
        declared = self.field.annotation
        if get_origin(declared) in (Union, UnionType):
            declared = next(each for each in get_args(declared) if each is not NoneType)
        return get_args(declared)[0] if get_origin(declared) is Annotated else declared

    @property
    def kind(self) -> type:
        return get_origin(self.annotation) or self.annotation

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.annotation) if get_origin(self.annotation) is Literal else ()

    @property
    def metavar(self) -> str:
        return self._extra["metavar"]

    def help(self, remark: str = "") -> str:
        default = self.field.default
        shown = self._extra["shown"] or ("" if default in (None, (), {}) else default)
        return f"{self.field.description}{remark}" + (
            f"  [default: {shown}]" if shown != "" else ""
        )

    @property
    def allowed(self) -> str:
        """The allowed values in words, such as "a whole number from 2 to 1,000"."""
        if self.choices:
            return f"{', '.join(self.choices[:-1])} or {self.choices[-1]}"
        noun = "text or a list" if self.kind is tuple else _NOUNS.get(self.kind, "text")
        bounds = self._extra["bounds"]
        if list(bounds) == ["ge", "le"]:
            return f"{noun} from {bounds['ge']:,} to {bounds['le']:,}"
        limits = " and ".join(f"{_BOUNDS[name]} {bound:,}" for name, bound in bounds.items())
        return f"{noun}, {limits}" if limits else noun

    @property
    def _extra(self) -> Any:
        return self.field.json_schema_extra


class Options(BaseModel):
    """Takes keywords only. A keyword that is None counts as not given."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)
    # These inherited fields have no effect here, so they are refused.
    unused: ClassVar[tuple[str, ...]] = ()
    # This is False for a Python class's parameters, so that an error names no command-line flag.
    has_flags: ClassVar[bool] = True

    def __init__(self, **given: Any) -> None:
        declared = {each.name: each for each in self.declared()}
        if unknown := [name for name in given if name not in declared]:
            hint = " A language model and its settings go in `agent=Agent(model, ...)`."
            raise RuledxError(
                f"There is no option {unknown[0]!r} here. The options are: {', '.join(declared)}."
                + hint * (unknown[0] in ("model", "base_url", "template", "votes"))
            )
        try:
            super().__init__(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), RuledxError):
                raise cause from None
            bad = declared[str(fault["loc"][0])]
            named = f"{bad.name} ({bad.flag})" if "_" in bad.name else bad.flag
            named = named if self.has_flags else bad.name
            raise RuledxError(
                f"{named} must be {bad.allowed}; got {reprlib.repr(given[bad.name])}."
            ) from None

    @classmethod
    def declared(cls) -> Iterator[Option]:
        return (Option(*each) for each in cls.model_fields.items() if each[0] not in cls.unused)

    @property
    def given(self) -> dict[str, object]:
        """The options that the user set, as opposed to defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def replace(self, **changes: object) -> Self:
        return type(self)(**{**self.given, **changes})


def documents[Documented](options: type[Options]) -> Callable[[Documented], Documented]:
    """Put `options` in place of `{options}` among a docstring's parameters."""

    def decorate(documented: Documented) -> Documented:
        entries = (
            f"{each.name} : {each.allowed}\n    {each.help()}" for each in options.declared()
        )
        head, _, tail = (documented.__doc__ or "").partition("{options}")
        margin = head.rpartition("\n")[2]
        documented.__doc__ = head + indent("\n".join(entries), margin).lstrip() + tail
        return documented

    return decorate
