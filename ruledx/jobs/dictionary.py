"""`ruledx dictionary`: a data dictionary from ruledx's guesses and a model's advice."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.agent.advice import Adviser, Question, expectation
from ruledx.agent.agent import Agent, Plan
from ruledx.agent.notes import usage_notes
from ruledx.data.checks.leaks import GIVES_AWAY, Action, find_leaks, left_out_findings
from ruledx.data.columns import dictionary
from ruledx.data.columns.guess import FEWEST_SHARING
from ruledx.data.columns.headings import names_a_patient
from ruledx.data.columns.outcome import UNLABELLED, infer_outcome, read_outcomes
from ruledx.data.columns.pressure import SPLIT
from ruledx.data.features import read_features
from ruledx.data.load import Source, open_table
from ruledx.data.people.identifiers import could_be_people
from ruledx.data.schema import Column, Finding, Outcome, show_value
from ruledx.data.training import learn
from ruledx.data.words import counted, label_key, listing
from ruledx.errors import RuledxError
from ruledx.files import write_csv
from ruledx.jobs.job import Job
from ruledx.jobs.options import DictionaryOptions

Row = dict[str, str]
_FIELDS = (*dictionary.HEADINGS, "note")
# A column's labels are sent only if a few common ones make up nearly all of it, as no names do.
_MOST_LABELS, _COVERED = 20, 0.9
_MARKS = {"identifier": "identifies a person", "consequence": "follows from the outcome"}
_MOST_VISITS = 5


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
        self._table = table
        target = None if read.target is None else table.column(read.target, "--target")
        entries = dictionary.read_dictionary(read.dictionary, table)
        self._outcome, outcomes = None, np.full(len(table), UNLABELLED)
        # Without a model, a draft needs no --positive.
        with (
            nullcontext() if self.agent or read.positive or read.negative else suppress(RuledxError)
        ):
            if target:
                self._outcome = infer_outcome(table, target, read)
                outcomes = read_outcomes(target, self._outcome, read.missing)
        outcome = self._outcome or Outcome(target.name if target else "", "", "")
        cohort = read_features(table, outcome, outcomes == 1, read, entries)
        (cohort,) = learn(cohort.take(outcomes >= 0) if self._outcome else cohort)
        people = [name for note in cohort.notes if note.kind == "repeats" for name in note.columns]
        people += [table.column(read.id, "--id").name] if read.id else []
        leaks = find_leaks(cohort)
        left_out = cohort.left_out | {
            x.column: GIVES_AWAY for x in leaks if x.action == Action.LEAVE_OUT
        }
        self._columns = {c.name: c for c in cohort.schema.columns if c.name not in left_out}
        self._labels = {name: _common(cohort.features[name].array) for name in self._columns}

        self._guesses = {name: {"note": "The outcome."} for name in table.columns}
        # A yes would keep a column that gives the outcome away, so it needs a known outcome.
        use = {"use": "yes" if self._outcome else ""}
        self._guesses |= {name: _guess(column) | use for name, column in self._columns.items()}
        for leak in (each for each in leaks if each.action == Action.ASK):
            note = f"It separates the classes: {leak.evidence}. Write yes or no under `use`."
            self._guesses[leak.column] |= {"use": "", "note": note}
        for name, reason in left_out.items():
            person = name in people or (
                names_a_patient(name) and could_be_people(table.columns[name])
            )
            use = {"use": "person" if person else "" if reason == SPLIT else "no"}
            self._guesses[name] = use | {"note": f"Left out: {reason}."}
        self._written: list[Row] = []
        self._separator = ","
        if read.dictionary is not None:
            written = dictionary.read_dictionary_table(read.dictionary)
            self._written = dictionary.dictionary_rows(written)
            # Its numbers may have decimal commas, which only semicolons allow.
            self._separator = ";" if written.separator == ";" else ","
        notes = [*left_out_findings(leaks), *table.notes, *cohort.notes]
        if self.agent:
            notes += [Finding("sent", text) for text in self.agent.identity().cautions]
        if self.agent and not target:
            message = "Without --target the model is not asked for `expect`, or about the outcome."
            notes.append(Finding("dictionary", message))
        return notes

    def plan(self) -> Plan | None:
        if (agent := self.agent) is None:
            return None
        plans: list[Plan] = []
        self._rows(lambda asked: plans.append(agent.plan_polls(asked, self._transcript)))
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
            # Once the longest is known to fit the model's context, the rest need no check.
            longest_first = sorted(questions, key=len, reverse=True)
            _, usage, _ = self.agent.poll(longest_first, self._transcript, lambda _: advance())
        self.caveats += [note for note in usage_notes(usage) if note not in self.caveats]
        if unanswered := sum(not any(each.answers) for each in questions):
            self.caveats.append(
                f"{counted(unanswered, 'question')} got no usable answer, and left blanks."
            )

    def _rows(self, ask: Callable[[Sequence[Question]], None]) -> list[Row]:
        """What is written comes first, then the model's advice, and then ruledx's guess."""
        rows = {name: dict.fromkeys(_FIELDS, "") | {"column": name} for name in self._guesses}
        others = []
        for row in self._written:
            if (cells := self._table.find(row["column"])) is None:
                others.append(row)
            else:
                rows[cells.name] |= row
        for name, row in rows.items():
            row["meaning"] = row["meaning"] or self._table.columns[name].meaning
        if self.agent is not None:
            self._advise(self.agent, rows, ask)
        for name, row in rows.items():
            row |= {field: text for field, text in self._guesses[name].items() if not row[field]}
        return [*rows.values(), *others]

    def _advise(
        self, agent: Agent, rows: dict[str, Row], ask: Callable[[Sequence[Question]], None]
    ) -> None:
        """Three rounds, since each uses the last: the outcome, the columns, and their risks."""
        names, outcome, condition = list(self._columns), self._outcome, ""
        if outcome and not rows[outcome.name]["meaning"]:
            question = Adviser(agent.identity(), names).outcome(outcome.name, outcome.positive)
            ask([question])
            _fill(rows[outcome.name], meaning=question.wording("condition"))
        if outcome:
            condition = rows[outcome.name]["meaning"] or f"{outcome.name} = {outcome.positive}"
        adviser = Adviser(agent.identity(), names, condition)
        described = {n: adviser.describe(n, rows[n]["meaning"], self._labels[n]) for n in names}
        ask([question for name, question in described.items() if not rows[name]["by_model"]])
        orders = {name: self._describe(rows[name], each) for name, each in described.items()}
        compared = {
            name: adviser.compare(name, rows[name]["meaning"], order)
            for name, order in orders.items()
            if outcome and order is not None and not rows[name]["expect"]
        }
        ask([question for pair in compared.values() for question in pair])
        for name, pair in compared.items():
            expect, column = expectation(*pair), self._columns[name]
            is_flag = dictionary.flag_order(list(column.categories)) is not None
            # The two ends of a doubtful order may be alike while other categories differ.
            telling = expect or (expect == 0 and len(column.categories) <= 2)
            if telling and (expect or 0) * column.sign >= 0:
                order = "" if is_flag or not expect else "; ".join(orders[name] or ())
                _fill(rows[name], order=order, expect=str(expect))

    def _describe(self, row: Row, question: Question) -> Sequence[str] | None:
        """Fill in the row. Gives the categories in order, () for a number, or None for no order."""
        column = self._columns[name := self._table.column(row["column"], "").name]
        labels = {label_key(label): label for label in self._labels[name]}
        unit = question.majority("unit") if column.kind == "number" and not column.unit else ""
        modifiable = str(question.majority("modifiable"))
        _fill(row, meaning=question.wording("meaning"), unit=str(unit), modifiable=modifiable)
        self._mark(row, column, question)
        if column.kind == "number":
            return ()
        if known := column.order or dictionary.flag_order(list(column.categories)):
            return known if len(known) > 1 and labels else None
        if len(labels) > 2 and sorted(order := question.majority("order")) == sorted(labels):
            # A small model may only repeat the list. That order is kept if a risk follows it.
            if order != tuple(labels):
                _fill(row, order="; ".join(labels[key] for key in order))
            return [labels[key] for key in order]
        # A dry run has no answer yet, and counts on an order.
        may_follow = len(labels) > 2 and not question.lines and not row["by_model"]
        return list(labels.values()) if len(labels) == 2 or may_follow else None

    def _mark(self, row: Row, column: Column, question: Question) -> None:
        """Leave out a column that the model takes for an identifier or a consequence."""
        role = str(question.majority("role"))
        reason, cells = question.wording("reason", role=role), self._table.columns[column.name]
        if not reason or role not in (_MARKS if self._outcome else ["identifier"]):
            return
        # Small models take age for an identifier. A number that many rows share is a measurement.
        shared = column.kind == "number" and len(cells.texts) < len(cells) / _MOST_VISITS
        if role == "consequence" or not shared:
            _fill(row, use="person" if role == "identifier" and could_be_people(cells) else "no")
        note = f"The model says that it {_MARKS[role]}: {reason}"
        row["note"] = f"{row['note']} {note}".strip()
        self.caveats.append(f"{column.name} has use = {row['use'] or 'yes'}. {note}")


def _fill(row: Row, **advice: str) -> None:
    """Put a model's advice in the cells that are blank, and say so."""
    if new := {field: text for field, text in advice.items() if text and not row[field]}:
        row |= new | {"by_model": "; ".join(filter(None, [row["by_model"], *new]))}


def _guess(column: Column) -> Row:
    codes = dict.fromkeys(["0"] * (column.zero != "real") + list(column.gap_codes))
    note = f"Categories: {listing(column.categories, _MOST_LABELS)}."
    if column.kind == "number":
        note = f"From {column.shown(column.low)} to {column.shown(column.high)}."
    if column.zero == "suspect":
        note += " If 0 is a real reading, write none under `missing`."
    if column.piles:
        piles = listing(map(show_value, column.piles))
        note += f" Apart from those: {piles}. Write a code for no value under `missing`."
    guess = {"type": column.kind, "unit": column.unit, "missing": "; ".join(codes)}
    return guess | {"note": note}


def _common(values: np.ndarray | pd.Categorical) -> list[str]:
    """The labels that a model may see, in alphabetical order."""
    if not isinstance(values, pd.Categorical):
        return []
    rows = values.value_counts()
    common = rows[rows >= max(FEWEST_SHARING, rows.sum() / 100)]
    few = len(common) <= _MOST_LABELS and common.sum() >= _COVERED * rows.sum()
    return list(common.index) if few and ";" not in "".join(common.index) else []


def _is_file(source: object, path: Path) -> bool:
    return isinstance(source, str | Path) and Path(source).resolve() == path.resolve()
