"""Prompts as they were sent. Rendering them again, in a later release, could give other words."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

Prompt = list[dict[str, str]]


def sent_prompts(transcript: Path, patients: Iterable[str]) -> Iterator[Prompt]:
    """Each patient's messages; none where the transcript has lost them."""
    if not transcript.is_file():
        yield from ([] for _ in patients)
        return
    with transcript.open("rb") as lines:
        starts, start = {}, 0
        for line in lines:
            if request := _request(line):
                starts[request[0]] = start
            start += len(line)
        for patient in patients:
            lines.seek(starts.get(patient, start))
            request = _request(lines.readline())
            yield request[1] if request else []


def _request(line: bytes) -> tuple[str, Prompt] | None:
    if b'"request"' not in line:
        return None
    try:
        entry = json.loads(line)
        return entry["patient"], entry["request"]["messages"]
    except (ValueError, KeyError, TypeError):
        return None
