"""Settings from the `.env` file in the current folder."""

import os
from pathlib import Path

from dotenv import load_dotenv

from ruledx.errors import RuledxError

_KEY, _SERVER = "OPENAI_API_KEY", "OPENAI_BASE_URL"


def read_dot_env() -> None:
    """Variables that are already set win, but a key never follows a server named elsewhere."""
    had_server, own_key = _SERVER in os.environ, os.environ.pop(_KEY, None)
    try:
        load_dotenv(Path.cwd() / ".env", encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RuledxError(".env is not UTF-8 text. Save it as UTF-8.") from error
    if own_key is not None and (had_server or not os.environ.get(_SERVER)):
        os.environ[_KEY] = own_key
