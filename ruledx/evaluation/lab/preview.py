"""A real patient and real rules to try a template on."""

from __future__ import annotations

from pathlib import Path

from ruledx.agent.agent import Case, cases
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.evaluation.lab.bench import set_bench
from ruledx.evaluation.run.folder import RunFolder
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions


def example_case(
    source: Path | None, patient: str | None, table: TableOptions, mining: MiningOptions, seed: int
) -> Case:
    """From a run folder, or from a table with the rules that a comparison would use.

    Unless one is named, the patient is the first of the run, or of the validation part.
    """
    if source is not None and source.is_dir():
        run = RunFolder(source)
        place = 0 if patient is None else run.position(patient)
        return next(cases(run.rules, run.patients.iloc[[place]]))
    bench = set_bench(source, table, "validation", seed)
    rows = bench.patients.features
    if patient is not None:
        everyone = bench.whole.features
        rows = everyone[everyone.index.astype(str) == patient]
        if rows.empty:
            some = ", ".join(everyone.index[:5].astype(str))
            raise RuledxError(f"There is no patient {patient!r}. The patients begin: {some}.")
    return next(cases(mine(bench.train, mining, seed), rows.iloc[:1]))
