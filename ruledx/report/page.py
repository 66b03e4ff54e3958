"""HTML pages. Each is one file, which loads nothing from elsewhere."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ruledx.files import write_text
from ruledx.report.blocks import Block, Picture, Table
from ruledx.report.direction import RIGHT_TO_LEFT, isolated_html
from ruledx.report.plots.picture import save_pictures
from ruledx.report.tables import as_csv, file_stem, save_tables
from ruledx.store.folder import PLOTS, TABLE_FILES

EXPLANATION_SCRIPTS = ("dom", "pictures", "explanation", "votes")
_WEB = Path(__file__).parent / "web"


def write_page(
    path: Path, title: str, blocks: Sequence[Block], *, save_plots: bool = False
) -> None:
    if save_plots:
        save_pictures(path.with_name(PLOTS), blocks)
    save_tables(path.with_name(TABLE_FILES), {"Summary": blocks})
    write_text(path, render("page.html", scripts=["dom", "copy"], title=title, blocks=blocks))


def render(
    template: str, *, styles: Sequence[str] = (), scripts: Sequence[str] = (), **context: object
) -> str:
    """Fill one of web/templates, with the named files of web/styles and web/scripts inside it."""
    style = _joined("styles", ("base", "blocks", *styles, "print"), "css")
    script = _joined("scripts", scripts, "js")
    script = script and Markup(f"const RIGHT_TO_LEFT = /{RIGHT_TO_LEFT.pattern}/g;\n") + script
    script_hash = _base64(hashlib.sha256(script.encode()).digest())
    page = _environment().get_template(template)
    return page.render(style=style, script=script, script_hash=script_hash, **context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_WEB / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        by_kind=_by_kind, data_url=_data_url, exported=_exported, isolated=isolated_html
    )
    return environment


def _joined(folder: str, names: Iterable[str], suffix: str) -> Markup:
    files = (_WEB / folder / f"{name}.{suffix}" for name in names)
    return Markup("\n".join(file.read_text(encoding="utf-8") for file in files))


def _by_kind(blocks: Iterable[Block]) -> list[tuple[str, list[Block]]]:
    """Group consecutive blocks of one kind, so that neighbouring plots can share a row."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def _data_url(picture: Picture) -> str:
    return f"data:image/svg+xml;base64,{_base64(picture.svg.encode(errors='replace'))}"


def _exported(table: Table) -> dict[str, str]:
    """The whole table, to embed in the page, so that its buttons work without the run folder."""
    parts = {key: getattr(table, key) for key in ("title", "columns", "rows", "numeric", "note")}
    return {
        "json": json.dumps(parts, ensure_ascii=False, separators=(",", ":")),
        "file": f"{file_stem(table.name or table.title)}.csv",
        "url": f"data:text/csv;base64,{_base64(as_csv(table))}",
    }


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
