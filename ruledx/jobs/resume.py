"""Finding the folder that holds a job, and deciding whether the job can carry on in it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruledx.agent.queries.query import Query, with_saved_replies
from ruledx.agent.queries.transcript import FOLLOW_UP, Transcript, holds_replies
from ruledx.data.schema import Finding, Schema
from ruledx.errors import RuledxError
from ruledx.store import folder, reading, upgrade
from ruledx.store.identity import Identity, Values, digest
from ruledx.store.records import JobRecord

# The settings that are no option, and their names in a message.
_WORDING = {"patients": "how the table is read", "miner_version": "how rules are mined"}


@dataclass(frozen=True)
class JobFolder:
    """A folder, compared with the job that is to be done in it."""

    path: Path
    # None unless the folder holds this job.
    record: JobRecord | None = None
    # How the job in the folder differs, if it is another.
    conflict: str = ""
    # The folder's values for settings that the user left to ruledx, and that are not today's.
    defaults: Values = field(default_factory=dict)
    # The names of those `defaults` that the folder holds too little to keep.
    lost: tuple[str, ...] = ()

    @classmethod
    def at(cls, path: Path, command: str, identity: Identity, schema: Schema) -> JobFolder:
        record = folder.record_in(path)
        if record is None or record.command != command:
            return cls(path, conflict=f"it was written by `ruledx {record and record.command}`")
        stored = upgrade.identity(record, path, identity, schema)
        conflicts, defaults = identity.conflicts(stored), identity.earlier_values(stored)
        # Only the stored patients or rules can give back another way of reading or of mining.
        can_keep = {
            "patients": (path / folder.RULES).exists() or reading_in(path),
            "miner_version": any(path.rglob(f"*{folder.RULES}")),
        }
        lost = tuple(name for name in defaults if not can_keep.get(name, True))
        # A stopped job's requests may be the same all the same. `require_usable` finds that out.
        if not conflicts and (record.finished or not holds_replies(path / folder.TRANSCRIPT)):
            conflicts = list(lost)
        if conflicts:
            return cls(path, conflict=f"it differs in: {_in_words(conflicts)}")
        return cls(path, record, defaults=defaults, lost=lost)

    @classmethod
    def default(
        cls, name: str, command: str, identity: Identity, schema: Schema, stopped: Path | None
    ) -> tuple[JobFolder, list[Finding]]:
        """The folder under runs/ that holds this job with today's defaults, or else a new one.

        `stopped` is the folder where the same command was stopped. It may have other defaults.
        """
        paths, notes = folder.default_paths(name, command, digest(identity.values)), []
        for path in filter(None, [stopped, *paths]):
            with suppress(RuledxError):
                found = cls.at(path, command, identity, schema)
                if found.record and (path == stopped or not found.defaults):
                    return found, []
                if found.record and holds_replies(path / folder.TRANSCRIPT):
                    note = (
                        f"{path} holds replies to this job, from a version with other defaults. "
                        f"This starts anew. To use those replies instead, add --out {path}."
                    )
                    notes.append(Finding("earlier_run", note))
        return cls.at(paths[0], command, identity, schema), notes

    @property
    def notes(self) -> list[Finding]:
        names = _in_words(name for name in self.defaults if name not in self.lost)
        note = f"{self.path} was begun with other defaults, and keeps them: {names}."
        return [Finding("earlier_defaults", note)] if names else []

    @property
    def is_from_another_version(self) -> bool:
        if self.record is None:
            return False
        today = folder.versions().get("ruledx")
        return bool(self.defaults) or self.record.versions.get("ruledx") != today

    def require_usable(self, queries: Iterable[Query[Any]]) -> None:
        """Refuse to carry on if the folder has a reply to a request that `queries` do not make."""
        paid = folder.paid_replies(self.path)
        keys = {query.key for query in with_saved_replies(queries, Transcript(None))}
        if unusable := sum(n for key, n in paid.items() if key.removesuffix(FOLLOW_UP) not in keys):
            cause = f" (it differs in: {_in_words(self.lost)})" if self.lost else ""
            raise RuledxError(
                f"{self.path} was begun by another version of ruledx{cause}, whose requests were "
                f"not the same. So {unusable:,} of its {paid.total():,} paid replies can't be "
                "used, and nothing was sent. Finish it with the version that began it, or start "
                "anew with another --out."
            )


def reading_in(path: Path, pattern: str = reading.file_name()) -> Path | None:
    """The file with what a job read, if it was stopped after it had paid for a reply."""
    files = sorted(path.glob(pattern))
    return next((x for x in files if holds_replies(x.parent / folder.TRANSCRIPT)), None)


def _in_words(settings: Iterable[str]) -> str:
    return ", ".join(_WORDING.get(name, name) for name in settings)
