"""Exports from REDCap: forms that nobody filled in, and outcomes at a later event."""

import numpy as np
import pandas as pd
import pytest

import ruledx
from tests.data.tables import flagged, load, patients

UNFILLED = np.arange(120) % 4 == 0


def export(status):
    boxes = {f"history___{n}": (np.arange(120) % 7 < 2 * n) & ~UNFILLED for n in (1, 2)}
    return patients(record_id=np.arange(120), **boxes, history_complete=status).astype(
        dict.fromkeys(boxes, int)
    )


def test_the_boxes_of_a_form_that_was_never_filled_in_are_missing(tmp_path):
    table = export(np.where(UNFILLED, 0, 2))
    cohort = load(table)
    assert cohort.features.history___1.isna().tolist() == UNFILLED.tolist()
    assert flagged(cohort, "unfilled_forms") == ["history___1", "history___2"]
    alone = ruledx.diagnose(ruledx.mine(table, target="ill"), table[:1], out=tmp_path)
    assert alone.patients.history___2.isna().all()
    assert load(table, keep="history___1").features.history___1.notna().all()


def test_a_project_that_marks_no_form_as_complete_keeps_its_answers():
    assert load(export(0)).features.history___1.notna().all()


def test_an_outcome_at_a_later_event_is_refused_with_the_events():
    table = patients(record_id=np.arange(120), crp=np.arange(120) * 7 % 17)
    later = table[["record_id", "crp", "ill"]].assign(redcap_event_name="day_30")
    events = pd.concat([table.drop(columns="ill").assign(redcap_event_name="baseline"), later])
    with pytest.raises(
        ruledx.RuledxError, match=r"'day_30', but 'age'.* only at 'baseline'.*--drop"
    ):
        load(events)
    assert load(events, drop=patients().columns[:-1].tolist()).schema.names == ["crp"]
