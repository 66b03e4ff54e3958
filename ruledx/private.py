"""Making files and folders. They may hold patient data, so they are for their owner alone."""

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ruledx.errors import RuledxError

if sys.platform != "win32":
    import fcntl

_DRAFT_START, _DRAFT_END = ".draft-", ".ruledx"


def make_folder(path: Path) -> None:
    """Make a folder and any missing parents. A folder that exists keeps its mode."""
    for folder in (*reversed(path.parents), path):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)


def make_file(path: Path) -> None:
    """Make an empty file, unless the file exists."""
    make_folder(path.parent)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


@contextmanager
def writable(path: Path) -> Iterator[int]:
    """Let the owner open a file to write in place, even if it is read-only. Yields its mode."""
    make_file(path)
    mode = stat.S_IMODE(path.stat().st_mode)
    read_only = not mode & stat.S_IWUSR
    if read_only:
        path.chmod(mode | stat.S_IWUSR)
    try:
        yield mode
    finally:
        if read_only:
            path.chmod(mode)


@contextmanager
def sole_writer(lock_file: Path, refusal: str) -> Iterator[None]:
    """Hold a lock that dies with this process, or raise `refusal` if another holds it."""
    from filelock import FileLock, Timeout

    try:
        with writable(lock_file) as mode:
            lock = FileLock(lock_file, mode=mode | stat.S_IWUSR, blocking=False)
            lock.acquire()
    except Timeout as error:
        raise RuledxError(refusal) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a draft that takes the place of `path` only once it is whole."""
    make_folder(path.parent)
    remove_drafts(path.parent, path.name)
    handle, draft = _new_draft(path.parent)
    try:
        # A full disk may raise its error only when the file is closed. So a second handle is
        # written and closed, while the first keeps the draft locked.
        with os.fdopen(handle, "wb") as holder:
            with os.fdopen(os.dup(handle), "wb") as file:
                yield file
            if sys.platform == "win32":
                holder.close()  # Windows cannot rename an open file.
            elif path.is_file():
                _copy_permissions(path, draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, name: str = "") -> None:
    """Remove the drafts that killed processes left, and those of 0.1.0 for the file `name`."""
    for draft in folder.glob(f"{_DRAFT_START}*"):
        earlier = re.fullmatch(r"\.draft-\d+-(.+)", draft.name)
        if draft.suffix == _DRAFT_END or (earlier and earlier[1] == name):
            # A draft that is in use raises OSError: it is locked, or on Windows it is open.
            with suppress(OSError):
                if sys.platform == "win32":
                    draft.unlink()
                elif draft.is_file():
                    with draft.open("rb") as file:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        draft.unlink()


def _new_draft(folder: Path) -> tuple[int, Path]:
    """An open file of mode 600, locked until it is closed or this process dies."""
    while True:
        handle, name = tempfile.mkstemp(_DRAFT_END, _DRAFT_START, folder)
        if sys.platform != "win32":
            # A file system without locks is safe too, because `remove_drafts` fails to lock there.
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_EX)
        if Path(name).exists():
            return handle, Path(name)
        os.close(handle)  # Another process removed the draft just before it was locked.


def _copy_permissions(path: Path, draft: Path) -> None:
    """Copy the group, mode and access list. If the system refuses, the draft stays private."""
    with suppress(OSError):
        if (group := path.stat().st_gid) != draft.stat().st_gid:
            shutil.chown(draft, group=group)
        try:
            shutil.copystat(path, draft)
        finally:
            draft.touch()  # `copystat` also copied the old file's modification time.
