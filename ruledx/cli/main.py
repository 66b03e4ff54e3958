"""The `ruledx` command: finds the subcommand, and turns each expected error into one message."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from ruledx.cli.environment import read_dot_env
from ruledx.errors import RuledxError

COMMANDS = (
    "run",
    "explain",
    "report",
    "serve",
    "mine",
    "diagnose",
    "replay",
    "prompts",
    "audit",
    "benchmark",
    "reproduce",
)
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ruledx.cli.{cmd_name}").command if cmd_name in COMMANDS else None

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


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ruledx")
def main() -> None:
    """Mine readable rules from a table of patients, have a language model diagnose from them,
    and check every rule that it cites.

    Start with `ruledx run`, which uses the demo cohort. A research tool, not a medical device.
    """
    read_dot_env()
