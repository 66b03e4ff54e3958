"""Which labels of the target column mean the condition, which do not, and which are no result."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.columns.categories import match_categories, read_labels
from ruledx.data.columns.codes import CODES
from ruledx.data.columns.guess import FEWEST_SHARING
from ruledx.data.io.cells import Cells
from ruledx.data.io.table import RawTable
from ruledx.data.options import TableOptions
from ruledx.data.schema import Finding, Outcome
from ruledx.data.text import label_key
from ruledx.data.vocabulary import FLAGS, NO_READING
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

# A row's outcome is 1 or 0; or UNLABELLED if it has no result; or UNKNOWN if its label was not seen
# in training.
UNLABELLED, UNKNOWN = -1, -2
# A column with more labels than this is a measurement or free text, and not an outcome.
MAX_LABELS = 50
BLANK = "(blank)"
_NO_RESULT = NO_READING | {
    *("invalid", "inconclusive", "indeterminate", "undetermined", "equivocal", "uncertain"),
    *("unclear", "error", "void", "cancelled", "canceled", "insufficient sample", "no result"),
    *("withdrew", "withdrawn", "withdrew consent", "consent withdrawn"),
    *("lost to follow up", "lost to followup", "ltfu", "not evaluable", "non evaluable"),
    *("don't know", "dont know", "do not know"),
    *("unbekannt", "ungültig", "inconnu", "desconocido", "ignorado", "onbekend"),
}
# The opposite of a yes can only be a no. 0 and 1 are not listed, since 0, 1 and 2 may be stages.
_YES = re.compile(r"y|yes|true|pos(iti\w+)?|detected|reactive|ja|oui|s[ií]m?|да")
_NO = re.compile(r"n|no|false|n[eé]g(ati\w+)?|not detected|non.?reactive|nein|nee|non|não|нет")
# This matches a code with its label, such as `9 Unknown` or `(1) Yes`.
_CODED = re.compile(r"\(?(-?\d{1,9})(?:[\s_.:=,)-]+(\D.*))?")


def infer_outcome(table: RawTable, cells: Cells, options: TableOptions) -> Outcome:
    subject = f"{quote(cells.name)} in {table.name}"
    if len(cells.texts) > 10 * MAX_LABELS:
        raise _too_many_labels(subject)
    if "" in (*options.positive, *options.negative):
        cells = _with_blanks(cells)
        sides = {
            side: [x or BLANK for x in getattr(options, side)] for side in ("positive", "negative")
        }
        options = options.replace(**sides)
    named = (*options.positive, *options.negative)
    counts = _counts(cells, _missing_texts(cells.with_labels(options.missing), named))
    # The user may name a value label, as in an SPSS file, by its code.
    codes = {label: cells.label_codes.get(label, label) for label in counts}
    if len(counts) > MAX_LABELS:
        raise _too_many_labels(subject)
    if not counts:
        raise RuledxError(f"{subject} is empty. Name the column of outcomes with --target.")
    facts = f"{subject} has the labels {_shown(counts)}"
    no_result = _no_result(counts) | _no_result(codes.values())
    results = [label for label in counts if no_result.isdisjoint([label, codes[label]])]
    if len(counts) == 1:
        remedy = "Rules need patients with and without the condition."
        if blanks := (~cells.is_filled).sum():
            remedy = f'It is blank in {blanks:,} rows. If a blank means no, add --negative "".'
        raise RuledxError(f"{subject} has only one class: {_shown(counts)}. {remedy}")
    answers = _answers({each: _words(each) for each in results}) or _answers(
        {each: codes[each] for each in results}
    )
    positive = _named(codes, answers, options.positive, "--positive", facts)
    negative = _named(codes, answers, options.negative, "--negative", facts)
    if both := [quote(label) for label in positive if label in negative]:
        raise RuledxError(f"--positive and --negative both name {listing(both)}. Choose one.")
    if not named and not answers:
        raise RuledxError(f"{facts}. Say which mean the condition with --positive LABEL.")
    positive = positive if named else (answers[True],)
    rest = [label for label in results if label not in (*positive, *negative)]
    positive, negative = (
        positive or _other_class(rest, negative),
        negative or _other_class(rest, positive),
    )
    if not positive or not negative:
        raise RuledxError(
            f"{facts}, which leaves only one class. Name those that mean the condition with "
            "--positive, and those that do not with --negative."
        )
    # A label that few patients share may be a note about one of them, so it is not stored.
    shared = (
        label for label, rows in counts.items() if rows >= FEWEST_SHARING or label in no_result
    )
    left_out = tuple(label for label in shared if label not in (*positive, *negative))
    names = " or ".join(positive), " or ".join(negative)
    return Outcome(cells.name, *names, positive, negative, no_result=left_out or None)


def read_outcomes(cells: Cells, outcome: Outcome, missing: Collection[str]) -> np.ndarray:
    """Each row's outcome: 1, 0, UNLABELLED or UNKNOWN."""
    classes = {
        label: int(positive)
        for positive, labels in ((True, outcome.positive_labels), (False, outcome.negative_labels))
        for label in (*labels, outcome.label(positive))
    }
    texts = _missing_texts([*missing, *(outcome.no_result or ())], classes)
    if BLANK in classes and cells.is_filled.any():
        cells = _with_blanks(cells)
    labels = match_categories(cells, list(classes), texts)
    classes = dict.fromkeys(_no_result(labels.categories), UNLABELLED) | classes
    by_code = [classes.get(label, UNKNOWN) for label in labels.categories]
    return np.array([*by_code, UNLABELLED], dtype=np.int8)[labels.codes]


def outcome_notes(cells: Cells, outcome: Outcome, outcomes: np.ndarray) -> Iterator[Finding]:
    """Findings about labels that were joined into one class, and labels that were left out."""
    for code, side in ((1, "positive"), (0, "negative")):
        if len(labels := getattr(outcome, f"{side}_labels")) > 1:
            message = (
                f"{outcome.name}: {listing(map(quote, labels), MAX_LABELS)} all count as {side}, "
                f"in {(outcomes == code).sum():,} rows. To leave a label out, name the others with "
                "--positive and --negative."
            )
            yield Finding("merged_labels", message, (outcome.name,))
    if (outcomes < 0).any() and (counts := _counts(cells.take(np.flatnonzero(outcomes < 0)), ())):
        message = (
            f"{outcome.name}: {_shown(counts)} counted as no result. "
            "To use a label, name it with --positive or --negative."
        )
        yield Finding("no_result", message, (outcome.name,))


def _counts(cells: Cells, missing: Collection[str]) -> dict[str, int]:
    return pd.Series(read_labels(cells, missing)).value_counts(sort=False).to_dict()


def _shown(counts: Mapping[str, int]) -> str:
    return listing((f"{quote(label)} ({rows:,})" for label, rows in counts.items()), 20)


def _missing_texts(missing: Collection[str], labels: Collection[str]) -> set[str]:
    """The texts that mean a missing outcome, such as "unknown", unless they are among `labels`."""
    return {*map(label_key, missing), *NO_READING}.difference(map(label_key, labels), ["-"])


def _no_result(labels: Collection[str]) -> set[str]:
    """The labels that mean no result, such as `invalid`, or 9 beside 0 and 1.

    There are none if fewer than two labels would remain.
    """
    found = {x for x in labels if _words(x).replace("-", " ").replace("’", "'") in _NO_RESULT}
    numbers = {int(coded[1]): label for label in labels if (coded := _CODED.fullmatch(label))}
    # Outcomes are numbered from 0 or 1 without a gap, and a code lies well beyond them.
    answers = sorted(number for number in numbers if number not in CODES)
    if len(answers) >= 2 and answers[0] in (0, 1) and -2 not in numbers:
        found |= {numbers[x] for x in numbers if x < 0 or (x in CODES and x > answers[-1] + 2)}
    return found if len(labels) - len(found) >= 2 else set()


def _with_blanks(cells: Cells) -> Cells:
    return replace(cells, raw=cells.texts.fill_null(BLANK).take(cells.codes))


def _words(label: str) -> str:
    coded = _CODED.fullmatch(label)
    return label_key((coded and coded[2]) or label)


def _answers(texts: Mapping[str, str]) -> dict[bool | None, str]:
    """The label for True and the label for False, if there is just a yes and a no; otherwise {}."""
    answers = {FLAGS.get(label_key(text)): label for label, text in texts.items()}
    return answers if len(texts) == 2 and set(answers) == {True, False} else {}


def _named(
    codes: Mapping[str, str],
    answers: Mapping[bool | None, str],
    asked: Sequence[str],
    option: str,
    facts: str,
) -> tuple[str, ...]:
    """The table's labels that the user named with `option`, by label, by code or as yes or no."""
    by_key = {key: answers[answer] for key, answer in FLAGS.items() if answers}
    by_key |= {label_key(code): label for label, code in codes.items()}
    by_key |= {label_key(label): label for label in codes}
    if unknown := [quote(label) for label in asked if label_key(label) not in by_key]:
        raise RuledxError(
            f"{facts}, but not {listing(unknown)}. Give {option} once for each label."
        )
    chosen = {by_key[label_key(label)] for label in asked}
    return tuple(label for label in codes if label in chosen)


def _other_class(rest: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
    """The labels of the class that was not named. If a yes was named, only a no is its opposite."""
    if any(_YES.fullmatch(_words(label)) for label in named):
        return tuple([label for label in rest if _NO.fullmatch(_words(label))] or rest)
    return tuple(rest)


def _too_many_labels(subject: str) -> RuledxError:
    return RuledxError(
        f"{subject} has more than {MAX_LABELS} different values, too many for an outcome. "
        "Name a column of diagnoses with --target, or make one by cutting this at a threshold."
    )
