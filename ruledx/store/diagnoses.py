"""diagnoses.jsonl: a line for each patient. A verdict or vote is `true` there if it is positive."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ruledx.agent.diagnosis import Diagnosis
from ruledx.data.schema import Outcome
from ruledx.private import replacing


def write_diagnoses(path: Path, diagnoses: Iterable[Diagnosis], outcome: Outcome) -> None:
    with replacing(path) as draft, TextIOWrapper(draft, encoding="utf-8") as lines:
        lines.writelines(json.dumps(_stored(each, outcome)) + "\n" for each in diagnoses)


def read_diagnosis(line: bytes, outcome: Outcome) -> Diagnosis:
    """Raises ValueError if the line is damaged."""
    labels = {True: outcome.positive, False: outcome.negative, None: None}
    try:
        stored = json.loads(line)
        for record, name in _outcome_fields(stored):
            record[name] = labels[record[name]]
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("not a diagnosis") from error
    return _format().validate_python(stored)


def _stored(diagnosis: Diagnosis, outcome: Outcome) -> dict[str, Any]:
    """Optional fields are left out where they are empty."""
    stored: dict[str, Any] = _format().dump_python(diagnosis)
    for record, name in _outcome_fields(stored):
        record[name] = None if record[name] is None else record[name] == outcome.positive
    for record in (stored, *stored["votes"]):
        for name in ("follow_up", "statements", "risk"):
            if name in record and record[name] in (None, ()):
                del record[name]
    return stored


def _outcome_fields(stored: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each record that holds an outcome, with the name of that field."""
    yield stored, "verdict"
    yield from ((vote, "outcome") for vote in (*stored["votes"], stored.get("follow_up")) if vote)


@cache
def _format() -> TypeAdapter[Diagnosis]:
    return TypeAdapter(Diagnosis)
