"""The transcript: one JSON line for each request, appended as its reply or failure arrives."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from io import FileIO
from pathlib import Path
from typing import Any, BinaryIO

from ruledx.agent.diagnosis import Usage
from ruledx.errors import RuledxError
from ruledx.files import FORMAT, sole_writer

_START = f'{{"format": {FORMAT}, "key": "'.encode()


@dataclass(frozen=True)
class Entry:
    # A digest of all that decides the reply: server, request, patient and repeat.
    key: str
    # "reply"; "failure"; "cut", a reply to a prompt that the server shortened; "probe", a request
    # that looks for such shortening; or "lost", no request but a note that a vote was given up.
    kind: str
    patient: str = ""
    vote: int = 0
    attempt: int = 0
    time: str = ""
    seconds: float = 0.0
    seed: int | None = None
    text: str = ""
    problem: str = ""
    model: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    fingerprint: str = ""

    @property
    def usage(self) -> Usage:
        return Usage(
            requests=int(self.kind != "lost"),
            retries=int(self.kind == "failure"),
            unusable=int(self.kind == "cut"),
            prompt_tokens=self.prompt_tokens,
            completion_tokens=self.completion_tokens,
            cached_tokens=self.cached_tokens,
            seconds=self.seconds,
            models=(self.model,) if self.model else (),
            first=self.time,
            last=self.time,
            problems={"answered a cut prompt": 1} if self.kind == "cut" else {},
        )


_TYPES = {"str": str, "int": int, "float": int | float, "int | None": int | None}
_FIELDS = {field.name: _TYPES[str(field.type)] for field in fields(Entry)}


class Transcript:
    """Keeps only the lines' positions in memory. With no path, it keeps nothing at all."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._positions: dict[str, list[int]] = {}
        self._reader: BinaryIO | None = None
        self._writer: FileIO | None = None
        # Where the last whole line ends; anything after it was torn by a crash.
        self._whole = 0

    @classmethod
    @contextmanager
    def open(cls, path: Path | None, *, write: bool) -> Iterator[Transcript]:
        transcript = cls(path)
        with ExitStack() as stack:
            if path is not None and write:
                path.parent.mkdir(parents=True, exist_ok=True)
                refusal = f"Another run is writing {path}. Wait for it to finish."
                stack.enter_context(sole_writer(path.with_name(f".{path.name}.lock"), refusal))
            if path is not None and path.exists():
                transcript._reader = stack.enter_context(path.open("rb"))
                transcript._index(transcript._reader)
            if path is not None and write:
                transcript._writer = stack.enter_context(FileIO(path, "a"))
                stack.callback(_flush, transcript._writer)
                transcript._writer.truncate(transcript._whole)
            yield transcript

    def take(self, key: str) -> list[Entry]:
        """What the file held for `key` when it was opened. Given once, then forgotten."""
        found = []
        for position in self._positions.pop(key, ()):
            assert self._reader is not None
            self._reader.seek(position)
            found.append(_parse(self._reader.readline(), self._path))
        return [entry for entry in found if entry is not None]

    def append(self, entry: Entry, request: Mapping[str, Any] | None) -> None:
        if self._writer is None:
            return
        record = {"format": FORMAT, **asdict(entry), **({"request": request} if request else {})}
        line = json.dumps(record).encode() + b"\n"
        try:
            written = 0
            while written < len(line):
                written += self._writer.write(line[written:])
        except OSError as error:
            with suppress(OSError):
                self._writer.truncate(self._whole)
            raise RuledxError(
                f"Cannot write {self._path}: {error.strerror}. Earlier replies are safe: "
                "make room on the disk, then run the same command again."
            ) from error
        self._whole += len(line)

    def _index(self, lines: BinaryIO) -> None:
        first = lines.read(len(_START))
        lines.seek(0)
        for line in lines:
            if line.endswith(b"\n"):
                if entry := _parse(line, self._path):
                    self._positions.setdefault(entry.key, []).append(self._whole)
                self._whole += len(line)
        if not self._positions and not _START.startswith(first):
            raise RuledxError(f"{self._path} is not a ruledx transcript. Choose another path.")


def holds_replies(path: Path | None) -> bool:
    """Whether a transcript holds anything worth keeping, and not just failed requests."""
    if path is None or not path.is_file():
        return False
    with path.open("rb") as lines:
        return any(entry and entry.kind == "reply" for entry in (_parse(x, path) for x in lines))


def _parse(line: bytes, path: Path | None) -> Entry | None:
    """None for a damaged line, whose request is then simply made again."""
    try:
        record = json.loads(line)
        newer = record["format"] > FORMAT
        values = {name: record[name] for name in _FIELDS if name in record}
        entry = None if newer else Entry(**values)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    if newer:
        raise RuledxError(f"{path} was written by a later ruledx. Upgrade ruledx.")
    return entry if all(isinstance(values[name], _FIELDS[name]) for name in values) else None


def _flush(file: FileIO) -> None:
    # Each write already outlives the process; this makes it outlive the machine.
    with suppress(OSError):
        os.fsync(file.fileno())
