"""The data dictionary in each job, and its draft. The model here is scripted."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx import Agent, RuleClassifier, RuledxError
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from tests import tables
from tests.mock_server import MockServer, prompt_of


@pytest.fixture
def table():
    table, rng = tables.clinic(400), np.random.default_rng(1)
    table["pain"] = rng.choice(["mild", "none", "severe"], len(table))
    table["insulin_dose"] = (table["ill"] == "yes") * rng.integers(0, 30, len(table))
    table["kin"] = [f"Family{row // 16}" for row in range(len(table))]
    return table


def written(tmp_path, text):
    (path := tmp_path / "dictionary.csv").write_text(text)
    return path


def cohort_of(table, dictionary, **options):
    return load_cohort(table, TableOptions(target="ill", dictionary=dictionary, **options))


def scripted(prompt):
    """It thinks that more is worse, except for age."""
    if "Which condition" in prompt:
        return '{"condition": "diabetes"}'
    name = re.search(r'The column: "(.*?)"', prompt)[1]
    if "Two patients" in prompt:
        a_is_high = bool(re.search(r'A has (a high|"(yes|severe)")', prompt))
        return json.dumps({"greater_risk": "AB"[a_is_high == (name == "age")], "link": "moderate"})
    roles = {"insulin_dose": "consequence", "kin": "identifier", "age": "identifier"}
    order = ["None", "mild", "severe"] if name == "pain" else ["east", "north", "south"]
    fields = {"meaning": f"=about {name}", "unit": "", "order": order, "modifiable": name != "age"}
    return json.dumps(fields | {"role": roles.get(name, "feature"), "reason": "Scripted."})


def model(request):
    return scripted(request.text)


def test_use_overrides_every_guess_and_an_option_overrides_it(table, tmp_path):
    path = written(tmp_path, "column,use\nmrn,yes\nward,No\nkin,person\n")
    cohort = cohort_of(table, path)
    assert "mrn" in cohort.schema.names
    assert cohort.left_out == {"ward": "dropped", "kin": "identifier"}
    assert (pd.Series(cohort.groups).groupby(table["kin"]).nunique() == 1).all()
    assert cohort_of(table, path, drop="mrn", keep="ward").left_out.keys() == {"mrn", "kin"}
    fitted = RuleClassifier(dictionary=path).fit(table.drop(columns="ill"), table["ill"])
    assert fitted.rules_.schema.names == cohort.schema.names


def test_missing_codes_belong_to_their_own_column_also_for_new_patients(table, tmp_path):
    table.loc[:29, ["age", "insulin_dose"]] = 99
    table.loc[30:59, "sugar [mg/dL]"] = 0
    path = written(
        tmp_path, "column,missing\ninsulin_dose,99; -9\nward,east\nsugar [mg/dL],none\nage,none\n"
    )
    cohort = cohort_of(table, path)
    missing = cohort.features.isna().sum()
    assert missing[["age", "insulin_dose", "ward"]].tolist() == [
        0,
        30,
        (table.ward == "east").sum(),
    ]
    assert cohort.schema["sugar [mg/dL]"].zero == "real"
    assert cohort_of(table, None).schema["sugar [mg/dL]"].zero == "suspect"
    run = ruledx.diagnose(ruledx.mine(table, target="ill", dictionary=path), table[:30])
    assert run.patients["insulin_dose"].isna().all()


def test_a_dictionary_means_the_same_however_it_was_saved(table, tmp_path):
    header = "column,order,direction,expect,cutoffs\n"
    plain = header + "pain,none; mild; severe,up,2,\nage,,,-1.5,40.5; 60\n"
    other = header.title().replace(",", ";")
    other += '\nPAIN;"None;Mild;Severe";Up;+2;NA\nAge;NA;NA;−1,5;"60;40,5"\n'
    schema = cohort_of(table, written(tmp_path, plain)).schema
    assert (schema["pain"].order, schema["age"].cutoffs) == (("none", "mild", "severe"), (40.5, 60))
    pd.read_csv(written(tmp_path, plain)).to_excel(tmp_path / "d.xlsx", index=False)
    for source in (written(tmp_path, other), tmp_path / "d.xlsx"):
        assert cohort_of(table, source).schema == schema
    ruledx.dictionary(table, target="ill", out=(path := written(tmp_path, other)))
    assert cohort_of(table, path).schema == schema


@pytest.mark.parametrize(
    ("name", "entries", "message"),
    [
        ("age", {"use": "maybe"}, "`use` of 'age' must be yes, no, person or ignore"),
        ("age", {"direction": "higher"}, "must be up or down"),
        ("age", {"expect": "4"}, "from -3 to 3"),
        ("age", {"expect": "inf"}, "from -3 to 3"),
        ("age", {"expect": "-2", "direction": "up"}, "disagree"),
        ("age", {"cutoffs": "40,60"}, "with ; between them"),
        ("age", {"modifiable": "partly"}, "yes or no"),
        ("age", {"order": "young; old", "type": "number"}, "is a number"),
        ("pain", {"cutoffs": "1"}, "holds categories"),
        ("pain", {"direction": "up"}, "no order"),
        ("pain", {"order": "none, mild, severe"}, "with ; between them"),
        ("pain", {"order": "none; severe"}, "lacks 'mild'"),
        ("pain", {"order": "none; mld; severe"}, "lacks 'mild', and has 'mld'"),
    ],
)
def test_a_wrong_entry_names_its_row(table, tmp_path, name, entries, message):
    rows = pd.DataFrame([{"column": "ward", "meaning": "ward"}, {"column": name, **entries}])
    with pytest.raises(RuledxError, match=f"dictionary.csv, line 3: .*{message}"):
        cohort_of(table, written(tmp_path, rows.to_csv(index=False)))


def test_a_misspelt_column_is_reported(table, tmp_path):
    path = written(tmp_path, "column,direction\nage,up\nsmokr,up\n")
    with pytest.warns(ruledx.DataWarning, match="line 3: .* Did you mean 'smoker'"):
        ruledx.mine(table, target="ill", dictionary=path)


def test_an_unedited_draft_changes_no_verdict(table, tmp_path, ruledx_command):
    data, out = (
        tables.saved(table.rename(columns={"mrn": "patient_id"}), tmp_path / "t.csv"),
        tmp_path / "d.csv",
    )
    ruledx_command("dictionary", data, "--out", out, "--target", "ill")
    draft = pd.read_csv(out, index_col="column")
    assert draft.loc[["patient_id", "age", "ward"], "use"].tolist() == ["person", "yes", "yes"]
    assert draft.loc[["age", "ward"], "type"].tolist() == ["number", "category"]
    assert "MRN7" not in out.read_text()
    with_draft, without = (ruledx.run(data, target="ill", dictionary=each) for each in (out, None))
    pd.testing.assert_frame_equal(with_draft.results, without.results)


def test_a_model_fills_in_the_blanks_and_its_entries_are_marked(table, tmp_path):
    out = written(tmp_path, "column,meaning,expect,owner\nsmoker,smokes now,1,Ada\ngone,old,,Bo\n")
    with pytest.warns(
        ruledx.DataWarning, match="insulin_dose has use = no.*follows from the outcome"
    ):
        draft = ruledx.dictionary(table, target="ill", out=out, agent=Agent(model)).set_index(
            "column"
        )
    assert draft.loc["ill", "meaning"] == "diabetes"
    assert draft.loc["pain", ["order", "expect", "modifiable"]].tolist() == [
        "none; mild; severe",
        "2",
        "yes",
    ]
    assert draft.loc["age", ["expect", "modifiable", "by_model"]].tolist() == [
        "-2",
        "no",
        "meaning; modifiable; expect",
    ]
    assert draft.loc["smoker", ["meaning", "expect", "owner", "by_model"]].tolist() == [
        "smokes now",
        "1",
        "Ada",
        "modifiable",
    ]
    assert draft.loc[["kin", "insulin_dose", "age"], "use"].tolist() == ["person", "no", "yes"]
    assert draft.loc["kin", "note"] == "The model says that it identifies a person: Scripted."
    assert (draft.loc["gone", "owner"], *draft.loc["ward", ["order", "expect"]]) == ("Bo", "", "")
    assert set(draft["direction"]) == {""}
    assert ",'=about age," in out.read_text()

    run = ruledx.run(table, target="ill", dictionary=out)
    assert run.rules.schema["age"].meaning == "=about age"
    report = (run.path / "report.html").read_text()
    against = ", ".join(rule.id for rule in run.rules if rule.columns == ("age",))
    row = re.sub(r"<[^>]*>|\s+", " ", report[report.index("Firm direction") :])
    assert re.search(rf"age +-2 \(a model.{{1,5}}s\) +\+0\.\d\d +{against}", row)
    assert f"earned {'a trust' if run.rules.search.trust else 'no trust'}" in report


def test_it_sees_no_row_no_identifier_and_nothing_of_the_outcomes(table, tmp_path, ruledx_command):
    def requests(table, name):
        with MockServer(lambda body: scripted(prompt_of(body))) as server:
            data = tables.saved(table, tmp_path / f"{name}.csv")
            command = "dictionary", data, *tables.TARGET, "--out", tmp_path / f"{name}-d.csv"
            planned = ruledx_command(*command, *server.options, "--votes", 2, "--dry-run")
            assert "nothing was sent" in planned
            assert (server.requests, list(tmp_path.glob(f"{name}-d*"))) == ([], [])
            ruledx_command(*command, *server.options, "--votes", 2)
            assert int(re.search(r"Requests +(\d+)", planned)[1]) >= len(server.requests)
            return sorted(map(prompt_of, server.requests))

    sent = requests(table, "one")
    shuffled = table.assign(ill=table["ill"].to_numpy()[::-1], age=table["age"] + 1)[::-1]
    assert requests(shuffled, "two") == sent
    assert not re.search(r"MRN|Family|\d", "".join(sent))
    assert any('"mild", "none", "severe"' in prompt for prompt in sent)


def test_a_stopped_draft_pays_for_no_reply_twice(table, tmp_path):
    asked = []

    def counting(request):
        asked.append((request.text, request.vote))
        return model(request)

    options = {"target": "ill", "out": tmp_path / "d.csv"}
    with pytest.raises(RuledxError, match="Stopped at"):
        ruledx.dictionary(table, agent=Agent(counting, max_requests=12), **options)
    assert not options["out"].exists()
    first = ruledx.dictionary(table, agent=Agent(counting), **options)
    paid = len(asked)
    assert len(set(asked)) == paid
    pd.testing.assert_frame_equal(ruledx.dictionary(table, agent=Agent(counting), **options), first)
    assert len(asked) == paid


@pytest.mark.parametrize(
    "reply",
    ["I cannot say.", '{"meaning": [], "role": "king", "order": "a", "link": 7}', "{" * 999],
)
def test_unusable_answers_leave_blanks(table, reply):
    with pytest.warns(ruledx.DataWarning, match="no usable answer"):
        draft = ruledx.dictionary(table, target="ill", agent=Agent(lambda request: reply, votes=1))
    pd.testing.assert_frame_equal(draft, ruledx.dictionary(table, target="ill"))


def test_a_model_that_always_picks_the_first_patient_gives_no_advice(table):
    agent = Agent(lambda request: '{"greater_risk": "A", "link": "strong"}', votes=1)
    assert set(ruledx.dictionary(table, target="ill", agent=agent)["expect"]) == {""}


def test_a_file_that_is_no_dictionary_is_not_overwritten(table, tmp_path):
    data = tables.saved(table, tmp_path / "t.csv")
    before = data.read_bytes()
    with pytest.raises(RuledxError, match="not a data dictionary"):
        ruledx.dictionary(data, out=data)
    assert data.read_bytes() == before


def test_a_benchmark_shows_what_the_dictionary_adds(table):
    options = {
        "target": "ill",
        "models": "logistic,rules",
        "select": "none",
        "splits": 3,
        "jobs": 1,
    }
    table = table.drop(columns="insulin_dose")
    wrong = pd.DataFrame({"column": ["sugar [mg/dL]"], "direction": "down"})
    result, plain = (ruledx.benchmark(table, dictionary=each, **options) for each in (wrong, None))
    auc = result.scores.groupby("model")["auc"].mean()
    assert auc["rules-unsteered"] == plain.scores.groupby("model")["auc"].mean()["rules"]
    (row,) = result.differences.query("model == 'rules-unsteered' and metric == 'auc'").itertuples()
    assert (row.versus_model, row.difference > 0.1) == ("rules", True)
    assert set(plain.scores["model"]) == {"logistic", "rules"}


def test_only_modifiable_columns_are_offered_as_a_change(table):
    def changes(dictionary):
        run = ruledx.run(table, target="ill", drop="insulin_dose", dictionary=dictionary)
        found = [ruledx.explain(run, patient) for patient in run.patients.index[:50]]
        return {e["change"]["column"] for e in found if e["change"]}, {
            e["change_text"][:12] for e in found
        }

    columns, openings = changes(None)
    assert "age" in columns
    assert openings <= {"How near the", "No change in"}
    columns, openings = changes(pd.DataFrame({"column": ["smoker"], "modifiable": "yes"}))
    assert (columns, openings) == ({"smoker"}, {"Smallest mod", "No modifiabl"})
    assert "age" not in changes(pd.DataFrame({"column": ["age"], "modifiable": "no"}))[0]
