"""The job that drafts a data dictionary, and saves it as a CSV file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path

import pandas as pd

from ruledx.agent.agent import Agent, Plan
from ruledx.agent.queries.notes import usage_notes
from ruledx.data.columns.dictionary import HEADINGS, dictionary_rows, read_dictionary_table
from ruledx.data.load import Source, open_table
from ruledx.data.schema import Finding
from ruledx.errors import RuledxError
from ruledx.files import write_csv
from ruledx.jobs.dictionary.advice import Ask, advise
from ruledx.jobs.dictionary.guesses import Row, guess_columns
from ruledx.jobs.dictionary.questions import Question
from ruledx.jobs.job import Job
from ruledx.jobs.options import DictionaryOptions
from ruledx.messages import counted

_FIELDS = (*HEADINGS, "note")


@dataclass(eq=False)
class Draft(Job[DictionaryOptions, pd.DataFrame]):
    agent: Agent | None
    data: Source | None

    def check(self) -> Iterable[Finding]:
        options, out = self.options, Path(self.out) if self.out else None
        if out and out.suffix.lower() != ".csv":
            raise RuledxError(f"The draft is a CSV file. Give --out {out.with_suffix('.csv')}.")
        if out and out.exists():
            if options.dictionary is not None and not _is_file(options.dictionary, out):
                raise RuledxError(f"{out} exists. Leave out --dictionary, or choose another --out.")
            options = options.replace(dictionary=out)
        self._transcript = out and out.with_suffix(".transcript.jsonl")
        table, read = open_table(self.data, options)
        self._guesses = guess_columns(table, read, need_outcome=self.agent is not None)
        self._written: list[Row] = []
        self._separator = ","
        if read.dictionary is not None:
            written = read_dictionary_table(read.dictionary)
            self._written = dictionary_rows(written)
            # A dictionary with semicolons may have decimal commas, so it keeps its separator.
            self._separator = ";" if written.separator == ";" else ","
        notes = list(self._guesses.findings)
        if self.agent:
            notes += [Finding("sent", text) for text in self.agent.identity().cautions]
        if self.agent and read.target is None:
            message = "Without --target the model is not asked for `expect`, or about the outcome."
            notes.append(Finding("dictionary", message))
        return notes

    def plan(self) -> Plan | None:
        if (agent := self.agent) is None:
            return None
        plans: list[Plan] = []
        self._rows(lambda asked: plans.append(agent.plan_queries(asked, self._transcript)))
        return replace(reduce(add, plans), patients=0)

    def work(self) -> pd.DataFrame:
        if self.agent:
            self.agent.check(self._transcript)
        return pd.DataFrame(self._rows(self._ask)).fillna("")

    def finish(self, result: pd.DataFrame) -> None:
        if self.out is not None:
            write_csv(Path(self.out), result, self._separator)

    def _ask(self, questions: Sequence[Question]) -> None:
        assert self.agent is not None
        with self.stage("Asking the language model", total=len(questions)) as advance:
            # If the longest question fits the model's context, the others need no check.
            longest_first = sorted(questions, key=len, reverse=True)
            _, usage, _ = self.agent.query(longest_first, self._transcript, lambda _: advance())
        self.caveats += [note for note in usage_notes(usage) if note not in self.caveats]
        if unanswered := sum(not any(each.answers) for each in questions):
            self.caveats.append(
                f"{counted(unanswered, 'question')} got no usable answer, and left blanks."
            )

    def _rows(self, ask: Ask) -> list[Row]:
        """A cell takes what the user wrote, or else the model's advice, or else ruledx's guess."""
        table, guessed = self._guesses.table, self._guesses.rows
        rows = {name: dict.fromkeys(_FIELDS, "") | {"column": name} for name in guessed}
        others = []
        for row in self._written:
            if (cells := table.find(row["column"])) is None:
                others.append(row)
            else:
                rows[cells.name] |= row
        for name, row in rows.items():
            row["meaning"] = row["meaning"] or table.columns[name].meaning
        if self.agent is not None:
            self.caveats.extend(advise(rows, self._guesses, self.agent.identity(), ask))
        for name, row in rows.items():
            row |= {field: text for field, text in guessed[name].items() if not row[field]}
        return [*rows.values(), *others]


def _is_file(source: object, path: Path) -> bool:
    return isinstance(source, str | Path) and Path(source).resolve() == path.resolve()
