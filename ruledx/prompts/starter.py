"""A commented copy of a template, for a user to edit."""

from __future__ import annotations

from pathlib import Path

from ruledx.errors import RuledxError
from ruledx.prompts.template import Template

_GUIDE = Path(__file__).parent / "builtin" / "guide.txt"


def write_starter(path: Path, template: Template) -> None:
    guide = _GUIDE.read_text(encoding="utf-8")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(guide + template.source.removeprefix(guide))
    except (FileExistsError, IsADirectoryError) as error:
        raise RuledxError(f"{path} already exists. Choose another name.") from error
