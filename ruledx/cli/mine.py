from pathlib import Path

import click

from ruledx.cli import options
from ruledx.cli.mining_options import mining_options
from ruledx.data.options import TableOptions
from ruledx.rules.options import MiningOptions


@click.command("mine")
@options.data_argument
@options.table_options
@mining_options
@options.seed_option
@click.option("--out", type=options.PATH, metavar="FILE", help="Save the list as a rules file.")
def command(
    data: Path | None, table: TableOptions, mining: MiningOptions, seed: int, out: Path | None
) -> None:
    """Mine a rule list from all rows, for `ruledx diagnose`."""
    from ruledx.data.checks import check
    from ruledx.data.load import load_cohort
    from ruledx.evaluation.workspace import claim_rules_file
    from ruledx.report import summary, terminal
    from ruledx.rules.mine import mine

    if out is not None:
        claim_rules_file(out)
    cohort = load_cohort(data, table)
    terminal.show(summary.finding_blocks(check(cohort)))
    with terminal.progress() as progress, progress("Mining rules"):
        rules = mine(cohort, mining, seed)
    if out is not None:
        rules.save(out)
    terminal.show(summary.mined_blocks(rules, out))
