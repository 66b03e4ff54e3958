"""`ruledx mine`: a rule list from all rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ruledx.data.checks.check import check
from ruledx.data.checks.leaks import without_leaks
from ruledx.data.load import Source, load_cohort
from ruledx.data.schema import Finding
from ruledx.jobs.job import Job
from ruledx.jobs.options import MineOptions
from ruledx.rules.mine import mine
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import check_rules_file


@dataclass(eq=False)
class Mine(Job[MineOptions, RuleSet]):
    data: Source | None

    def check(self) -> Iterable[Finding]:
        if self.out is not None:
            check_rules_file(Path(self.out))
        (self._cohort,) = without_leaks(load_cohort(self.data, self.options))
        unused = self.options.rules.unused(self._cohort) if self.options.rules else ()
        return [*unused, *check(self._cohort)]

    def work(self) -> RuleSet:
        with self.stage(self.options.stage):
            rules = mine(self._cohort, self.options, self.options.seed)
        self.caveats.append(rules.search.caveat)
        return rules

    def finish(self, result: RuleSet) -> None:
        if self.out is not None:
            result.save(self.out)
