"""The transcript: one JSON line for each request, appended as its reply or failure arrives."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO, FileIO
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Self

from pydantic import Strict

from ruledx.agent.diagnosis import Usage
from ruledx.errors import RuledxError
from ruledx.files import FORMAT, Record
from ruledx.private import sole_writer, writable

# A follow-up's key is the key of the patient's votes with this suffix.
FOLLOW_UP = "-follow-up"
_MOST_VOID = 1000
_FILE_START = f'{{"format": {FORMAT}, "key": "'.encode()
type Prompt = list[dict[str, str]]


class TranscriptLine(Record, strict=True):
    # A digest of everything that determines the reply: server, request, patient and repeat.
    key: str
    # A request is a "reply", a "failure", "cut" (the server shortened the prompt) or a "probe" (a
    # test of the server). Two kinds are not requests: "lost" records that a vote was given up, and
    # "void" that the run stopped and this key's earlier replies do not count.
    kind: str
    patient: str = ""
    vote: int = 0
    attempt: int = 0
    time: str = ""
    seconds: float = 0.0
    seed: int | None = None
    # The rest are the fields of a `Reply`.
    text: str = ""
    problem: str = ""
    model: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    fingerprint: str = ""
    refused: Annotated[tuple[str, ...], Strict(False)] = ()
    # The request's body. Only the first line of a key has it.
    request: dict[str, Any] | None = None

    @property
    def prompt(self) -> Prompt:
        messages = (self.request or {}).get("messages")
        try:
            return [{"role": each["role"], "content": each["content"]} for each in messages or ()]
        except KeyError, TypeError:
            return []

    @property
    def usage(self) -> Usage:
        return Usage(
            requests=int(self.kind not in ("lost", "void")),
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
            fingerprints=(self.fingerprint,) if self.fingerprint else (),
            refused=self.refused,
        )


class Transcript:
    """A transcript file. Only line positions are kept in memory. With no path, nothing is saved."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._positions: dict[str, list[int]] = {}
        self._reader: BinaryIO | None = None
        self._writer: FileIO | None = None
        # Where the last whole line ends; a crash may have left part of a line after it.
        self._end = 0

    @classmethod
    @contextmanager
    def open(cls, path: Path | str | None, *, write: bool) -> Iterator[Self]:
        path = Path(path) if path else None
        transcript = cls(path)
        with ExitStack() as stack:
            if path is not None and write:
                refusal = f"Another run is writing {path}. Wait for it to finish."
                stack.enter_context(sole_writer(path.with_name(f".{path.name}.lock"), refusal))
            if path is not None and path.exists():
                transcript._reader = stack.enter_context(path.open("rb"))
                transcript._index(transcript._reader)
            if path is not None and write:
                with writable(path):
                    transcript._writer = stack.enter_context(FileIO(path, "a"))
                stack.callback(_flush, transcript._writer)
                transcript._writer.truncate(transcript._end)
            yield transcript

    def take(self, key: str) -> Iterator[TranscriptLine]:
        """The lines that the file held for `key` when it was opened. Each is given only once."""
        for position in self._positions.pop(key, ()):
            assert self._reader is not None
            self._reader.seek(position)
            if line := _parse(self._reader.readline(), self._path):
                yield line

    def append(self, line: TranscriptLine) -> None:
        if self._writer is None:
            return
        stored = {"format": FORMAT, **dict(line)}
        for optional in ("refused", "request"):
            if not stored[optional]:
                del stored[optional]
        raw = json.dumps(stored).encode() + b"\n"
        try:
            written = 0
            while written < len(raw):
                written += self._writer.write(raw[written:])
        except OSError as error:
            with suppress(OSError):
                self._writer.truncate(self._end)
            raise RuledxError(
                f"Cannot write {self._path}: {error.strerror}. Earlier replies are safe: "
                "make room on the disk, then run the same command again."
            ) from error
        self._end += len(raw)

    def _index(self, file: BinaryIO) -> None:
        first = file.read(len(_FILE_START))
        file.seek(0)
        for raw in file:
            if raw.endswith(b"\n"):
                if line := _parse(raw, self._path):
                    self._positions.setdefault(line.key, []).append(self._end)
                self._end += len(raw)
        if not self._positions and not _FILE_START.startswith(first):
            raise RuledxError(f"{self._path} is not a ruledx transcript. Choose another path.")


def read_lines(path: Path) -> Iterator[TranscriptLine]:
    """Every line that is not damaged; none if there is no such file."""
    if path.is_file():
        with path.open("rb") as file:
            yield from filter(None, (_parse(raw, path) for raw in file))


def holds_replies(path: Path | None) -> bool:
    """Whether a transcript holds a reply that counts, and not only failed requests."""
    replied: set[str] = set()
    for line in read_lines(path) if path else ():
        if line.kind == "reply":
            replied.add(line.key)
        elif line.kind == "void":
            replied.discard(line.key)
        # Replies become void only at the start of a run, so later lines need not be read.
        if len(replied) > _MOST_VOID:
            break
    return bool(replied)


def sent_prompts(path: Path, patients: Iterable[str]) -> Iterator[Prompt]:
    """Each patient's messages as they were sent, since the template may have changed since.

    Only the lines' positions are held in memory, because all the prompts may not fit.
    """
    with path.open("rb") if path.is_file() else BytesIO() as file:
        positions, position = {}, 0
        for raw in file:
            line = _parse(raw, path) if b'"request"' in raw else None
            if line and line.request and not line.key.endswith(FOLLOW_UP):
                positions[line.patient] = position
            position += len(raw)
        for patient in patients:
            file.seek(positions.get(patient, position))
            line = _parse(file.readline(), path)
            yield line.prompt if line else []


def _parse(raw: bytes, path: Path | None) -> TranscriptLine | None:
    """Parse one line. A damaged line gives None, and its request is then sent again."""
    try:
        # pydantic's own JSON parser would refuse text that holds half a surrogate pair.
        stored = json.loads(raw)
        if stored["format"] <= FORMAT:
            return TranscriptLine.model_validate(stored)
    except ValueError, TypeError, KeyError, RecursionError:
        return None
    raise RuledxError(f"{path} was written by a later ruledx. Upgrade ruledx.")


def _flush(file: FileIO) -> None:
    # Written lines already survive a killed process. This makes them survive a power cut.
    with suppress(OSError):
        os.fsync(file.fileno())
