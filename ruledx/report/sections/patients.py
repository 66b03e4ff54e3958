"""Patients: the groups that their list can be narrowed to, and links to those lists."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import Check, Grounding
from ruledx.explanation.batch import ListPerPatient, Shape
from ruledx.explanation.evidence import Evidence
from ruledx.report.sections.overview import filters
from ruledx.rules.coverage import Coverage
from ruledx.store.run_folder import RunFolder

NOT_VERIFIED = "any but verified"
# `groups["rule"]["R3"]` is a bool[patients] that marks those whom #patients?rule=R3 lists.
Groups = Mapping[str, Mapping[str, np.ndarray]]


class Link(str):
    """Text that leads to a list of patients on a page, and is plain text elsewhere."""

    address: str


def listed(groups: Groups, kind: str, name: str) -> str:
    """The size of a group, as a link to its patients if it has any."""
    if not (size := np.count_nonzero(groups[kind][name])):
        return "0"
    link = Link(f"{size:,}")
    link.address = f"#patients?{urlencode({kind: name})}"
    return link


def patient_groups(run: RunFolder, evidence: Evidence) -> Groups:
    ids, size = list(run.rules.by_id), len(run.patients)
    groups = {
        "show": {each.name: each.marks for each in filters(run)},
        "flag": _flags(run.results["review"]),
        "rule": dict(zip(ids, _meeting(run, evidence.holds), strict=True)),
    }
    reasons = dict(zip(ids, evidence.reasons.T, strict=True))
    if run.agent_identity is None:
        return groups | {"reason": reasons}
    cited = [each.citations for each in run.diagnoses]
    classes = _marks(Grounding, size, ([x.status for x in each] for each in cited))
    others = [marks for name, marks in classes.items() if name != Grounding.VERIFIED]
    return groups | {
        "cited": _marks(ids, size, ([x.rule_id for x in each] for each in cited)),
        "verified": reasons,
        "citation": classes | {NOT_VERIFIED: np.any(others, axis=0)},
        "words": _marks(Check, size, (each.checks for each in run.diagnoses)),
    }


def stored(groups: Groups, size: int) -> Shape:
    """For each kind of group, the names of those that a patient is in."""
    return {
        kind: ListPerPatient(list(named), np.array([*named.values()], bool).reshape(-1, size).T)
        for kind, named in groups.items()
    }


def _flags(review: pd.Series) -> dict[str, np.ndarray]:
    """The patients with each review flag. The flags that end in a column's name count as one."""
    codes, texts = pd.factorize(review)
    flags = [text.partition(": ")[0].split("; ") for text in texts]
    names = sorted({name for each in flags for name in each} - {""})
    return {name: marks[codes] for name, marks in _marks(names, len(texts), flags).items()}


def _meeting(run: RunFolder, holds: np.ndarray) -> list[np.ndarray]:
    """For each rule, the patients whom "Held" counts. The paper's rules may test the outcome."""
    if run.scorecard is None:
        return list(holds.T)
    coverage, outcome = Coverage(run.patients), run.rules.schema.outcome
    truth = run.results["truth"].to_numpy(bool)
    return [
        held if rule.applicable else coverage.meets_knowing(rule.antecedent, truth, outcome)
        for rule, held in zip(run.rules, holds.T, strict=True)
    ]


def _marks(
    names: Iterable[str], size: int, found: Iterable[Iterable[str | None]]
) -> dict[str, np.ndarray]:
    """For each name, which rows have it among those `found` for them."""
    marks: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(size, bool))
    for row, its_names in enumerate(found):
        for name in its_names:
            marks[name][row] = True
    return {str(name): marks[name] for name in names}
