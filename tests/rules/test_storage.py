import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.errors import RuledxError
from ruledx.rules import storage
from ruledx.rules.notation import niaarm_text
from ruledx.rules.rule_set import RuleSet

# Written by the first release. Every later one must read it.
FORMAT_1 = {
    "format": 1,
    "miner": "targeted",
    "outcome": {"name": "Outcome", "positive": "yes", "negative": "no"},
    "base_rate": 0.3,
    "threshold": 0.3,
    "rules": [
        {
            "id": "R1",
            "conditions": [
                {"column": "Glucose", "low": 140, "skips_zero": True},
                {"column": "Smoking", "categories": ["current"]},
            ],
            "outcome": "yes",
            "weight": 1.25,
            "counts": {"held": 20, "correct": 15, "rows": 100, "concluded": 30, "lift": 2.5},
        },
        {
            "id": "R2",
            "conditions": [{"column": "Glucose", "missing": True}],
            "outcome": "no",
            "weight": 0.5,
            "counts": {"held": 10, "correct": 9, "rows": 100, "concluded": 70},
        },
    ],
    "search": {"evaluations": 10, "seconds": 0.1},
    "columns": [
        {"name": "Glucose", "kind": "number", "percentiles": [60, 200], "zero": "suspect"},
        {"name": "Smoking", "kind": "category", "categories": ["current", "never"]},
    ],
}
GONE = object()
FIRST = ("rules", 0, "conditions", 0)


def loaded(folder, place=(), value=None):
    content = copy.deepcopy(FORMAT_1)
    if place:
        holder = content
        for key in place[:-1]:
            holder = holder[key]
        if value is GONE:
            del holder[place[-1]]
        else:
            holder[place[-1]] = value
    (folder / "rules.json").write_text(json.dumps(content))
    return RuleSet.load(folder)


def test_format_1_opens(tmp_path):
    rules = loaded(tmp_path)
    assert rules.text(rules["R1"]) == "if Glucose >= 140 and Smoking = current then Outcome = yes"
    assert rules["R1"].judge({"Glucose": 150.0, "Smoking": "never"}) is False
    assert rules["R2"].signed_weight == -0.5


def test_a_saved_list_comes_back_the_same(rules, tmp_path):
    rules.save(tmp_path / "list.json")
    assert RuleSet.load(tmp_path / "list.json") == rules
    content = json.loads((tmp_path / "list.json").read_text())
    assert {rule["outcome"] for rule in content["rules"]} == {"yes", "no"}
    assert content["search"]["evaluations"] > 0


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("rules",), GONE, "rules: Field required"),
        (("rules", 0, "weight"), -1, r"rules\[0\].weight"),
        (("rules", 0, "weight"), "1", r"rules\[0\].weight"),
        (("rules", 0, "outcome"), "maybe", "R1 has the outcome 'maybe'"),
        (("rules", 0, "outcome"), None, "R1 concludes nothing"),
        (("rules", 1, "id"), "R1", "'R1' stands 2 times"),
        (("rules", 0, "conditions"), [], "R1 has no condition"),
        (("rules", 0, "counts", "correct"), 21, "R1 has impossible counts"),
        (("rules", 0, "counts", "held"), "20", r"rules\[0\].counts.held"),
        (("rules", 0, "counts", "correct"), -1, r"rules\[0\].counts.correct"),
        (("search", "secnods"), 1, "secnods"),
        ((*FIRST, "others"), [], "others"),
        ((*FIRST, "hihg"), 150, "hihg"),
        ((*FIRST, "high"), 100, '"low" above "high"'),
        ((*FIRST, "low"), float("nan"), "finite"),
        ((*FIRST, "low"), GONE, "needs just one of"),
        ((*FIRST, "column"), "Sugar", "'Sugar' names a column"),
        ((*FIRST, "column"), "Smoking", "no number"),
        (("rules", 0, "conditions", 1, "categories"), ["cigars"], "unknown category 'cigars'"),
        (("base_rate",), 1, "base_rate"),
        (("outcome", "negative"), "yes", "'yes' stands 2 times"),
        (("outcome", "name"), "Glucose", "'Glucose' stands 2 times"),
        (("columns", 0, "percentiles"), [200, 60], "out of order"),
        (("columns", 0, "percentiles"), [60, float("inf")], "finite"),
        (("columns", 0, "categories"), ["a"], "'Glucose' mixes"),
        (("columns", 0, "name"), "\ud800", "not a valid rules file"),
        (("format",), 2, "Upgrade"),
    ],
)
def test_a_broken_file_gets_one_message(tmp_path, place, value, message):
    with pytest.raises(RuledxError, match=message):
        loaded(tmp_path, place, value)


def test_an_oversized_or_absent_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(RuledxError, match="Cannot read"):
        RuleSet.load(tmp_path)
    monkeypatch.setattr(storage, "MAX_BYTES", 100)
    with pytest.raises(RuledxError, match="at most"):
        loaded(tmp_path)


def places(content, path=()):
    items = content.items() if isinstance(content, dict) else enumerate(content)
    for key, value in items:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


PLACES = [*places(FORMAT_1), *(("rules", 0, key) for key in ("also", "given", "outcome_at"))]
WORDS = st.sampled_from(["Glucose", "Smoking", "number", "category", "yes", "missing", "paper"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(PLACES), VALUES)
def test_any_edit_is_refused_or_gives_a_working_list(tmp_path_factory, cohort, place, value):
    folder = tmp_path_factory.getbasetemp()
    try:
        rules = loaded(folder, place, value)
        risk = rules.risk(cohort.features.head())
    except RuledxError as error:
        assert len(str(error).splitlines()) == 1
        return
    assert ((risk >= 0) & (risk <= 1)).all()
    assert all(niaarm_text(rule, rules.schema) for rule in rules)
    rules.save(folder / "again.json")
    assert RuleSet.load(folder / "again.json") == rules
