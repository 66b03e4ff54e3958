"""Commands that a message offers for the user to paste."""

import os
import shlex
import subprocess


def shell_word(text: str) -> str:
    """The text as one argument. Windows needs other quotes, since cmd knows no single ones."""
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)
