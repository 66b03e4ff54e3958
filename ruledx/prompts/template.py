"""A prompt template: finding it, checking it, and rendering it for a patient."""

from __future__ import annotations

import hashlib
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateSyntaxError

from ruledx.data.schema import Value
from ruledx.errors import RuledxError
from ruledx.prompts import budget, sandbox, spelling
from ruledx.prompts.tags import OUTBOX, Message, check_placement, read_settings
from ruledx.prompts.trial import trial_patients
from ruledx.prompts.variables import Variables

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet

__all__ = ["BUILT_IN", "Message", "Template", "load_template"]

BUILT_IN = ("evidence", "paper", "stepwise", "no-rules")
MOST_TEMPLATE_BYTES = 100_000
MOST_PROMPT_CHARACTERS = 4_000_000
_FOLDER = Path(__file__).parent / "builtin"
_FRAME = "<prompt template>"
# OpenAI allows a strict schema 1,000 enum values, and 15,000 characters in a long enum.
_MOST_LISTED_IDS = 900
_MOST_CITED_IDS = 50


class Template:
    """Equal templates have the same source, whatever their names."""

    def __init__(self, name: str, source: str, *, file: str | None = None) -> None:
        """`file` is where errors say that the source is from."""
        self.name, self.source, self._file = name, source, file or name
        encoded = source.encode(errors="replace")
        if len(encoded) > MOST_TEMPLATE_BYTES:
            raise _too_large(self._file)
        self.sha256 = hashlib.sha256(encoded).hexdigest()
        with self._reporting():
            tree = sandbox.environment().parse(source)
            self._settings = read_settings(tree)
            check_placement(tree)
            spelling.check_names(tree)
            self._named_columns = spelling.named_columns(tree)
            self._compiled = sandbox.compile_tree(tree, _FRAME)
        self.about, self.fields = self._settings.about, self._settings.fields
        self.rules, self.reply = self._settings.rules, self._settings.reply
        self._latest: Variables | None = None

    @classmethod
    def from_source(cls, name: str, source: str) -> Template:
        return cls(name, source)

    def __repr__(self) -> str:
        return f"Template({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.source == other.source

    def __hash__(self) -> int:
        return hash(self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code can't be pickled, so a worker process compiles the source again."""
        return Template, (self.name, self.source)

    @property
    def named_columns(self) -> set[str]:
        """The columns that the source asks for by name, as in `patient.Glucose`."""
        return {name for name, _ in self._named_columns}

    def render(self, rules: RuleSet, values: Mapping[str, Value]) -> tuple[Message, ...]:
        variables = self._latest
        if variables is None or variables.rules is not rules:
            variables = self._latest = Variables(rules, self._settings)
        outbox: list[Message] = []
        given = {**variables(values), OUTBOX: outbox}
        with self._reporting(), budget.fresh():
            rest = self._compiled.render(given).strip()
        messages = tuple(each for each in outbox or [Message("user", rest)] if each.content)
        if not any(message.role == "user" for message in messages):
            raise RuledxError(f"Template {self._file} gives no user message. Put some text in one.")
        if sum(len(message.content) for message in messages) > MOST_PROMPT_CHARACTERS:
            raise RuledxError(
                f"Template {self._file} gives a prompt of over {MOST_PROMPT_CHARACTERS:,} "
                "characters. Shorten it, or use fewer rules."
            )
        return messages

    def reply_schema(self, rules: RuleSet, *, bounded: bool = False) -> dict[str, Any] | None:
        """The strict JSON schema of a reply, if the template asks for one.

        It allows the id of any rule, holding or not: that keeps it the same for all patients, so
        that servers can cache it, and leaves the model able to be caught citing a wrong rule.
        `bounded` also limits how many ids a reply may hold.
        """
        if self.reply != "json" or not self._settings.schema:
            return None
        outcome, ids = rules.schema.outcome, [rule.id for rule in rules]
        listed = {"enum": ids} if 0 < len(ids) <= _MOST_LISTED_IDS else {}
        most = {"maxItems": min(len(ids), _MOST_CITED_IDS)} if bounded and ids else {}
        shapes = {
            "outcome": {"type": "string", "enum": [outcome.positive, outcome.negative]},
            "rules": {"type": "array", "items": {"type": "string", **listed}, **most},
            "reason": {"type": "string"},
        }
        return {
            "type": "object",
            "properties": {field: shapes[field] for field in self.fields},
            "required": list(self.fields),
            "additionalProperties": False,
        }

    def check(self, rules: RuleSet) -> None:
        """Raise now what rendering for these rules' patients would raise later."""
        with self._reporting():
            spelling.check_columns(self._named_columns, rules.schema.names)
        for values in trial_patients(rules):
            self.render(rules, values)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Whatever a template's own code raises is the user's to mend, so say where."""
        try:
            yield
        except TemplateSyntaxError as error:
            raise self._fault(error.lineno, error.message or "bad syntax") from error
        except RecursionError as error:
            raise self._fault(_line(error), "it is nested too deeply; simplify it") from error
        except Exception as error:
            raise self._fault(_line(error), sandbox.describe(error)) from error

    def _fault(self, line: int | None, cause: str) -> RuledxError:
        place = self._file if line is None else f"{self._file}, line {line}"
        return RuledxError(f"Template {place}: {cause}{'' if cause.endswith(('.', '?')) else '.'}")


def load_template(name_or_path: str | Path | Template) -> Template:
    """A built-in by its name, or else a file. A file named like a built-in needs `./`."""
    if isinstance(name_or_path, Template):
        return name_or_path
    if isinstance(name_or_path, str) and name_or_path in BUILT_IN:
        return Template(name_or_path, _read(_FOLDER / f"{name_or_path}.jinja"))
    path = Path(name_or_path)
    if not path.is_file():
        raise RuledxError(
            f"There is no template {str(name_or_path)!r}. "
            f"Give the path of a file, or one of: {', '.join(BUILT_IN)}."
        )
    return Template(path.name, _read(path), file=str(path))


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_TEMPLATE_BYTES:
            raise _too_large(str(path))
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RuledxError(f"Template {path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise RuledxError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _too_large(file: str) -> RuledxError:
    return RuledxError(
        f"Template {file} is over the limit of {MOST_TEMPLATE_BYTES // 1000} kB. Shorten it."
    )


def _line(error: BaseException) -> int | None:
    """Jinja rewrites a traceback so that the template's frames carry its own line numbers."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == _FRAME]
    return lines[-1] if lines else None
