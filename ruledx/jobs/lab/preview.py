"""`ruledx prompts show`: a template rendered for a real patient and real rules."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ruledx.agent.agent import cases
from ruledx.data.cohort import Cohort
from ruledx.data.load import Source
from ruledx.errors import RuledxError
from ruledx.jobs.options import PreviewOptions
from ruledx.jobs.split import load_split
from ruledx.prompts.template import Message, Template
from ruledx.rules.mine import mine
from ruledx.store.run_folder import RunFolder


@dataclass(frozen=True)
class Prompt:
    template: Template
    patient: str
    messages: tuple[Message, ...]


def preview(template: Template, data: Source | RunFolder | None, options: PreviewOptions) -> Prompt:
    """The prompt for a patient of a run, or of a table with the rules of a comparison.

    Unless one is named, the patient is the first of the run, or of the validation part.
    """
    if isinstance(data, RunFolder) or (isinstance(data, str | Path) and Path(data).is_dir()):
        run = data if isinstance(data, RunFolder) else RunFolder(data)
        rules, shown = run.rules, run.examples
        row = run.patients.iloc[[0 if options.patient is None else run.position(options.patient)]]
    else:
        train, test, whole = load_split(data, None, options, validation=True)
        row = _row(test if options.patient is None else whole, options.patient)
        rules, shown = mine(train, options, options.seed), train
    template.check(rules)
    case = next(cases(rules, row, template.neighbours(shown)))
    return Prompt(template, case.patient, template.render(rules, case.values, case.examples))


def _row(cohort: Cohort, patient: str | None) -> pd.DataFrame:
    labels = cohort.features.index.astype(str)
    if patient is not None and patient not in labels:
        raise RuledxError(
            f"There is no patient {patient!r}. The patients begin: {', '.join(labels[:5])}."
        )
    return cohort.features[labels == (patient or labels[0])]
