"""A prompt template: finding it, checking it, and rendering it for a patient."""

import hashlib
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf, nextafter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from jinja2 import meta

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column, Value
from ruledx.errors import RuledxError
from ruledx.prompts import sandbox, spelling
from ruledx.prompts.examples import Example, Neighbours
from ruledx.prompts.tags import OUTBOX, Message, check_placement, read_settings
from ruledx.prompts.variables import Variables

if TYPE_CHECKING:
    from pydantic import JsonValue

    from ruledx.rules.rule import Condition
    from ruledx.rules.rule_set import RuleSet

BUILT_IN = ("evidence", "paper", "stepwise", "no-rules", "second-opinion")
MOST_TEMPLATE_BYTES = 100_000
MOST_PROMPT_CHARACTERS = 4_000_000
_FOLDER = Path(__file__).parent / "builtin"
_FRAME = "<prompt template>"
# OpenAI allows a strict schema 1,000 enum values, and 15,000 characters in a long enum.
_MOST_LISTED_IDS = 900
_MOST_CITED_IDS = 50
_MOST_RULES_TRIED = 20


class Template:
    """Equal templates have the same source, whatever their names."""

    def __init__(self, name: str, source: str, *, file: str | None = None) -> None:
        """`file` is the name by which error messages refer to the source."""
        self.name, self.source, self._file = name, source, file or name
        encoded = source.encode(errors="replace")
        if len(encoded) > MOST_TEMPLATE_BYTES:
            raise _too_large(self._file)
        self.sha256 = hashlib.sha256(encoded).hexdigest()
        with self._reporting():
            environment = sandbox.environment()
            tree = environment.parse(source)
            self._settings = read_settings(tree)
            check_placement(tree)
            spelling.check_names(tree)
            self._named_columns = spelling.named_columns(tree)
            shows_examples = "examples" in meta.find_undeclared_variables(tree)
            code = environment.compile(tree, filename=_FRAME)
            self._compiled = jinja2.Template.from_code(environment, code, environment.globals)
        self.about, self.fields = self._settings.about, self._settings.fields
        self.rules, self.reply = self._settings.rules, self._settings.reply
        # How many training patients a prompt shows, and each field's key in a JSON reply.
        self.examples = self._settings.examples if shows_examples else 0
        self.keys = {field: self._settings.word(field) for field in self.fields}
        self.word, self.translated = self._settings.word, self._settings.translated
        self._latest: Variables | None = None

    def __repr__(self) -> str:
        return f"Template({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.source == other.source

    def __hash__(self) -> int:
        return hash(self.source)

    def __reduce__(self) -> tuple[type[Template], tuple[str, str]]:
        """Compiled code can't be pickled, so a worker process compiles the source again."""
        return Template, (self.name, self.source)

    @property
    def named_columns(self) -> set[str]:
        """The columns that the source asks for by name, as in `patient.Glucose`."""
        return {name for name, _ in self._named_columns}

    def render(
        self, rules: RuleSet, values: Mapping[str, Value], examples: Sequence[Example] | None = None
    ) -> tuple[Message, ...]:
        return self._render(rules, values, examples, blank=None)

    def prints(
        self,
        column: str,
        text: str,
        rules: RuleSet,
        values: Mapping[str, Value],
        examples: Sequence[Example] | None,
    ) -> bool:
        """Whether the prompt gives `text` as the patient's value in `column`.

        The same text may also occur in a rule or in another column. So the test is whether it
        occurs less often when this value is left blank.
        """

        def occurrences(blank: str | None) -> int:
            messages = self._render(rules, values, examples, blank)
            return sum(message.content.count(text) for message in messages)

        try:
            return occurrences(column) < occurrences(None)
        except RuledxError:
            return False

    def _render(
        self,
        rules: RuleSet,
        values: Mapping[str, Value],
        examples: Sequence[Example] | None,
        blank: str | None,
    ) -> tuple[Message, ...]:
        if self.examples and examples is None:
            raise self._lacks_examples()
        variables = self._latest
        if variables is None or variables.rules is not rules:
            variables = self._latest = Variables(rules, self._settings)
        outbox: list[Message] = []
        given = {**variables(values, examples or (), blank), OUTBOX: outbox}
        with self._reporting():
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

    def neighbours(self, train: Cohort | None) -> Neighbours | None:
        """The finder of similar training patients, or None if the template shows no examples."""
        if self.examples and train is None:
            raise self._lacks_examples()
        return Neighbours(train, self.examples) if self.examples and train is not None else None

    def _lacks_examples(self) -> RuledxError:
        return RuledxError(
            f"Template {self._file} shows training patients, and there are none here: a rules "
            "file holds no patients, and a run keeps them only if its template showed them. Use "
            "such a run; or give `diagnose` or `serve` the training table as --examples."
        )

    def reply_schema(self, rules: RuleSet, *, bounded: bool = False) -> dict[str, JsonValue] | None:
        """The strict JSON schema of a reply, if the template asks for one.

        It allows the id of any rule, whether or not it holds. So it is the same for all patients,
        and servers can cache it. It also lets a model cite a wrong rule, which the check detects.
        `bounded` also limits the risk, and how many ids a reply may hold.
        """
        if self.reply != "json" or not self._settings.schema:
            return None
        outcome, ids = rules.schema.outcome, [rule.id for rule in rules]
        listed: dict[str, JsonValue] = {"enum": [*ids]} if 0 < len(ids) <= _MOST_LISTED_IDS else {}
        most = {"maxItems": min(len(ids), _MOST_CITED_IDS)} if bounded and ids else {}
        shapes: dict[str, JsonValue] = {
            "outcome": {"type": "string", "enum": [outcome.positive, outcome.negative]},
            "rules": {"type": "array", "items": {"type": "string", **listed}, **most},
            "reason": {"type": "string"},
            "risk": {"type": "number", **({"minimum": 0, "maximum": 1} if bounded else {})},
        }
        return {
            # The title is sent as the schema's name, in place of the English word "diagnosis".
            **({"title": "json"} if self._settings.words else {}),
            "type": "object",
            "properties": {key: shapes[field] for field, key in self.keys.items()},
            "required": list(self.keys.values()),
            "additionalProperties": False,
        }

    def check(self, rules: RuleSet) -> None:
        """Render made-up patients, to raise the template's errors before any request is sent."""
        with self._reporting():
            for name, line in self._named_columns:
                spelling.require_known("feature column", name, rules.schema.names, line)
        for values in _trial_patients(rules):
            examples = [Example(values, bool(place % 2)) for place in range(self.examples)]
            self.render(rules, values, examples)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Report any error in a template with its file and line, so the user can correct it."""
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            raise self._fault(error.lineno, error.message or "bad syntax") from error
        except RecursionError as error:
            raise self._fault(_line(error), "it is nested too deeply; simplify it") from error
        except (OverflowError, MemoryError) as error:
            raise self._fault(_line(error), "a number or a text is too large") from error
        except Exception as error:
            cause = re.sub(r"'ruledx\.[\w.]+ object'", "this value", str(error))
            raise self._fault(_line(error), cause[:300] or repr(error)) from error

    def _fault(self, line: int | None, cause: str) -> RuledxError:
        place = self._file if line is None else f"{self._file}, line {line}"
        return RuledxError(f"Template {place}: {cause}{'' if cause.endswith(('.', '?')) else '.'}")


def load_template(name_or_path: str | Path | Template) -> Template:
    """Load a prompt template, and check its syntax and the names in it.

    Parameters
    ----------
    name_or_path : str, Path or Template
        A built-in template ("evidence", "paper", "stepwise", "no-rules" or "second-opinion"), or
        the path of a Jinja file. Write "./paper" for a file that is named like a built-in. A
        Template is returned as it is.

    Returns
    -------
    Template
        Its `render(rules, values)` gives one patient's messages, each with a `role` and a
        `content`. It also has the `name`, the `source` and the template's settings.

    Raises
    ------
    RuledxError
        If there is no such template, or it has a mistake. The message gives the line.

    Examples
    --------
    >>> from ruledx import load_template
    >>> template = load_template("stepwise")
    >>> template.rules, template.reply, template.fields
    ('holding', 'json', ('reason', 'rules', 'outcome'))
    """
    if isinstance(name_or_path, Template):
        return name_or_path
    if isinstance(name_or_path, str) and name_or_path in BUILT_IN:
        return Template(name_or_path, _read(_FOLDER / f"{name_or_path}.jinja"))
    path = Path(name_or_path) if isinstance(name_or_path, str | PathLike) else None
    if path is None or not path.is_file():
        raise RuledxError(
            f"There is no template {str(name_or_path)!r}. "
            f"Give the path of a file, or one of: {', '.join(BUILT_IN)}."
        )
    return Template(path.name, _read(path), file=str(path))


def _trial_patients(rules: RuleSet) -> Iterator[dict[str, Value]]:
    """Made-up patients: one with no values; a low, a middle and a high one; one for each rule."""

    def value_at(column: Column, place: float) -> Value:
        values = column.categories or column.percentiles
        return values[round(place * (len(values) - 1))] if values else None

    def meeting(condition: Condition) -> Value:
        if condition.categories:
            return condition.categories[0]
        if condition.high is None:
            return condition.low
        return nextafter(condition.high, -inf) if condition.excludes_high else condition.high

    columns = rules.schema.columns
    low, middle, high = ({c.name: value_at(c, place) for c in columns} for place in (0, 0.5, 1))
    yield from (dict.fromkeys(middle), low, middle, high)
    for rule in rules.rules[:_MOST_RULES_TRIED]:
        yield middle | {condition.column: meeting(condition) for condition in rule.conditions}


def write_starter(path: Path, template: Template) -> None:
    """Write a commented copy of a template, for a user to edit."""
    guide = (_FOLDER / "guide.txt").read_text(encoding="utf-8")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(guide + template.source.removeprefix(guide))
    except (FileExistsError, IsADirectoryError) as error:
        raise RuledxError(f"{path} already exists. Choose another name.") from error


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
