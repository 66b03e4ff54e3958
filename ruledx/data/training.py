"""Guessing once, on the training rows, and reading all other rows by that guess."""

from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.columns.guess import guess
from ruledx.data.columns.profile import as_trained, code_findings, profile


def learn(train: Cohort, *others: Cohort) -> list[Cohort]:
    """Learn a schema from the training rows alone, and read all these parts of a table by it."""
    cohorts, columns, notes, rare = (train, *others), [], list(train.notes), dict(train.rare)
    frames = [each.features.copy(deep=False) for each in cohorts]
    for column in train.schema.columns:
        name, sides = column.name, [frame[column.name].values for frame in frames]
        if not train.is_read_as_trained:
            column = guess(column, sides[0], train.outcomes, train.groups)
        read = [as_trained(column, values) for values in sides]
        if any(new is not old for new, old in zip(read, sides, strict=True)):
            for frame, values in zip(frames, read, strict=True):
                frame[name] = values
            if column.kind == "number":
                notes += code_findings(column, np.concatenate(sides))
            else:
                rare[name] = {*rare.get(name, ()), *sides[0].categories} - {*column.categories}
        columns.append(profile(column, read[0]))
    schema, said = replace(train.schema, columns=tuple(columns)), tuple(notes)
    return [
        replace(each, features=frame, schema=schema, notes=said, rare=rare)
        for each, frame in zip(cohorts, frames, strict=True)
    ]
