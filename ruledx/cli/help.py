"""The headings under which `--help` lists a command's options."""

import click

from ruledx.agent.options import AgentOptions
from ruledx.data.options import TableOptions
from ruledx.evaluation.options import AprioriOptions
from ruledx.options import Options
from ruledx.rules.options import PAPER_CONSTRAINTS, MiningOptions

_GENERAL = "Options"
_SEARCH = ("algorithm", "population", "generations", "differential_weight", "crossover_probability")


def _flags(*names: str, of: type[Options] = Options) -> set[str]:
    return {f"--{name.replace('_', '-')}" for name in (*names, *of.model_fields)}


# The headings, in the order of the help. A flag that is under two of them goes under the later.
_HEADINGS = {
    "Reading the table": _flags(of=TableOptions),
    "Splits": _flags("splits", "test_share", "folds", "repeats", "by", "bootstrap"),
    "Feature selection": _flags("select", "select_threshold", of=AprioriOptions),
    "Rules": _flags(of=MiningOptions),
    "Language model": _flags("model", "param", "examples", "dry_run", of=AgentOptions) - {"--seed"},
    "The paper's miner": _flags(*PAPER_CONSTRAINTS, "shorten"),
    "Search": _flags(*_SEARCH),
}
_HEADING_OF = {flag: heading for heading, flags in _HEADINGS.items() for flag in flags}


class GroupedCommand(click.Command):
    """A command whose help lists its general options first, and the others under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in (_GENERAL, *_HEADINGS)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                groups[_HEADING_OF.get(option.opts[0], _GENERAL)].append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
