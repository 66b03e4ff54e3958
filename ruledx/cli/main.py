"""The `ruledx` command: finds the subcommand, and turns each expected error into one message."""

import atexit
import gc
import os
from pathlib import Path
from typing import Any

import click
from dotenv import load_dotenv

from ruledx.cli import knowledge, lab, runs, studies
from ruledx.errors import RuledxError

# The commands, in the order of the help.
_COMMANDS = [
    *(runs.run, runs.explain, runs.report, runs.serve, runs.mine, runs.diagnose, runs.replay),
    *(knowledge.dictionary, knowledge.diff, lab.prompts, lab.audit),
    *(studies.benchmark, studies.reproduce),
]
_KEY, _SERVER = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RuledxError as error:
            raise _failure(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            raise _failure(
                f"{error.strerror or error}{place}. Put that right and run the same command again."
            ) from error
        except MemoryError as error:
            raise _failure("Out of memory. Use fewer rows or columns.") from error
        except KeyboardInterrupt:
            click.echo("\nStopped. Run the same command again to carry on.", err=True)
            ctx.exit(_INTERRUPTED)


def _failure(message: str) -> click.ClickException:
    from ruledx.report.terminal import safe

    return click.ClickException(safe(message))


def _read_dot_env() -> None:
    """Variables that are already set win. A server named in .env never gets the shell's key."""
    had_server, own_key = _SERVER in os.environ, os.environ.pop(_KEY, None)
    try:
        load_dotenv(Path.cwd() / ".env", encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RuledxError(".env is not UTF-8 text. Save it as UTF-8.") from error
    if own_key is not None and (had_server or not os.environ.get(_SERVER)):
        os.environ[_KEY] = own_key


@click.group(
    cls=_Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="ruledx")
def main() -> None:
    """Mine readable rules from a table of patients, have a language model diagnose from them,
    and check every rule that it cites.

    Start with `ruledx run`, which uses the demo cohort. A research tool, not a medical device.
    """
    # The libraries make many objects that last until the end. The garbage collector would scan
    # them often during the imports, and again at exit, which takes a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    _read_dot_env()
