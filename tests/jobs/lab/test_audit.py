import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx import Agent, RuledxError
from ruledx.agent.agent import RequestLimitReached
from ruledx.data.columns.reader import conform
from ruledx.evaluation.flips import measure_flips
from ruledx.evaluation.predictions import Predictions
from ruledx.jobs.lab import alter
from ruledx.jobs.lab.audit import PROBES, Audit
from ruledx.jobs.options import AuditOptions
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.counts import Counts
from ruledx.rules.notation import outcome_condition
from ruledx.rules.paper.rule import AssociationRule
from ruledx.rules.rule import Condition
from tests.jobs.lab import scripted
from tests.mock_server import MockServer
from tests.prompts.examples import PATIENT, RULES, SCHEMA, text
from tests.report import score


def audit_job(run, agent, out=None, **options):
    return Audit(AuditOptions(**options), out, agent, run)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Made by the rules alone, so any model can be audited on it."""
    patients = scripted.table()
    rules = ruledx.mine(patients[:900], target="sepsis")
    return ruledx.diagnose(rules, patients[900:], out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    ("model", "follows", "real_reasons", "leans_on_names", "knows"),
    [
        (scripted.follows_the_rules, "yes", "yes", "no sign", "no sign"),
        (scripted.cites_at_random, "yes", "no sign", "no sign", "no sign"),
        (scripted.ignores_the_rules, "no sign", "no sign", "yes", "yes"),
        (scripted.tosses_a_coin, "no sign", "no sign", "no sign", "no sign"),
    ],
)
def test_it_tells_models_apart(run, tmp_path, model, follows, real_reasons, leans_on_names, knows):
    found = audit_job(run, Agent(model, votes=3), out=tmp_path).execute()
    assert found.results["answers"] == {
        "follows_rules": follows,
        "citations_are_reasons": real_reasons,
        "leans_on_names": leans_on_names,
        "knows_without_rules": knows,
        "memorised": "no sign",
    }
    probes = found.results["probes"]
    assert probes["matched_cited_removed"]["patients"] == probes["uncited_removed"]["patients"] > 30
    assert (probes["asked_again"]["flipped"] > 0) == (model is scripted.tosses_a_coin)


def test_as_many_uncited_as_cited_rules_are_removed(run, tmp_path):
    model = scripted.Counted(scripted.follows_the_rules)
    audit_job(
        run, Agent(model, votes=1), limit=1, seed=_seed_with_both_sides(run), out=tmp_path
    ).execute()
    shown = [re.findall(r"^R\d+", request.text, re.M) for request in model.requests]
    cited = set(json.loads(scripted.follows_the_rules(model.requests[0]))["rules"])
    removed = [gone for ids in shown if ids and (gone := set(shown[0]) - set(ids))]
    some_cited, uncited = removed[-2:]
    assert removed[0] == cited
    assert some_cited <= cited
    assert len(uncited - cited) == len(uncited) == len(some_cited)


def _seed_with_both_sides(run):
    def sides(seed):
        request = (
            audit_job(run, Agent(scripted.follows_the_rules), limit=1, seed=seed)
            .plan()
            .first_request
        )
        return set(re.findall(r"sepsis = (\w+)", request["messages"][-1]["content"]))

    return next(seed for seed in range(50) if len(sides(seed)) == 2)


def test_it_stops_at_the_limit_resumes_and_plans_truly(run, tmp_path):
    model = scripted.Counted(scripted.follows_the_rules)

    def audit(limit=10, **settings):
        return audit_job(run, Agent(model, votes=1, **settings), limit=limit, out=tmp_path)

    at_most = audit().plan().requests
    assert not list(tmp_path.iterdir())
    with pytest.raises(RequestLimitReached):
        audit(max_requests=25).execute()
    left = audit().plan().requests
    found = audit().execute()
    assert found.sent == left
    assert 25 + left == len(model.requests) == found.results["usage"]["requests"] <= at_most
    assert audit().execute().sent == 0
    assert audit(limit=11).execute().sent <= 9
    assert json.loads((tmp_path / "earlier/1/results.json").read_text())["patients"] == 10


@pytest.mark.parametrize(
    ("template", "untested", "said"),
    [
        ("no-rules", ["follows_rules", "citations_are_reasons"], "the template shows no rules"),
        (
            Template("t", "{{ patient.lactate }}\n{{ rules }}"),
            ["leans_on_names"],
            "lactate by name",
        ),
        (Template("t", "Is it sepsis?\n{{ rules }}"), [], "own words still name sepsis"),
    ],
)
def test_it_says_what_it_could_not_test(run, tmp_path, template, untested, said):
    agent = Agent(scripted.follows_the_rules, votes=1, template=template)
    found = ruledx.audit(run, agent=agent, limit=8, out=tmp_path)
    assert [
        k for k, answer in found.results["answers"].items() if answer == "not tested"
    ] == untested
    assert said in (tmp_path / "report.html").read_text()


def test_a_model_that_never_answers_is_not_judged(run, tmp_path):
    found = ruledx.audit(
        run.path, agent=Agent(lambda request: "Hm.", votes=1), limit=2, out=tmp_path
    )
    assert found.results["undecided_at_first"] == 2
    assert found.results["answers"]["follows_rules"] == "not tested"


def test_five_right_guesses_are_not_taken_for_knowledge(run, tmp_path):
    patients = scripted.table().head(5).assign(lactate=[150, 150, 1, 1, 1])
    patients["sepsis"] = ["yes", "yes", "no", "no", "no"]
    few = ruledx.diagnose(run.rules, patients, keep="lactate", out=tmp_path / "run")
    found = audit_job(
        few, Agent(scripted.ignores_the_rules, votes=1), out=tmp_path / "audit"
    ).execute()
    assert found.results["probes"]["no_rules"]["metrics"]["accuracy"] == 1
    assert found.results["answers"]["knows_without_rules"] == "no sign"
    assert found.results["probes"]["no_rules"]["metrics"]["intervals"]["balanced_accuracy"][0] < 0.5


def test_a_model_that_flips_at_random_seldom_gets_any_yes(run):
    def any_yes():
        first, *later = (Predictions.at_threshold(rng.random(60), 0.5) for _ in range(8))
        asked, notes = dict.fromkeys(PROBES, np.ones(60, bool)), dict.fromkeys(PROBES, "")
        flips = measure_flips(patients, first, dict(zip(PROBES, later, strict=True)), asked, notes)
        return bool({"yes", "partly"} & set(flips.answers.values()))

    rng, patients = np.random.default_rng(0), run.cohort.take(np.arange(60))
    assert np.mean([any_yes() for _ in range(300)]) <= 0.06


def test_patients_without_outcomes_can_be_audited(run, tmp_path):
    unlabelled = ruledx.diagnose(run.rules, run.patients.head(20), out=tmp_path / "run")
    agent = Agent(scripted.follows_the_rules, votes=1)
    answers = ruledx.audit(unlabelled, agent=agent, out=tmp_path / "audit").results["answers"]
    assert (answers["follows_rules"], answers["knows_without_rules"]) == ("yes", "not tested")


def test_the_run_folder_is_not_written_over(run):
    with pytest.raises(RuledxError, match="different run"):
        audit_job(run, Agent(scripted.follows_the_rules), out=run.path).execute()


def test_the_command_takes_the_settings_and_first_verdicts_from_the_run(
    run, tmp_path, ruledx_command
):
    assert "--model" in ruledx_command("audit", run.path, fails=True)
    with MockServer() as server:
        agent = Agent("mock", base_url=server.url, votes=1, temperature=0.3)
        asked = ruledx.diagnose(
            run.rules, scripted.table()[-12:], agent=agent, out=tmp_path / "run"
        )
        audit = ("audit", asked.path, "--model", "mock")
        assert "nothing was sent" in ruledx_command(*audit, "--dry-run")
        assert server.count == 12
        output = ruledx_command(*audit, "--out", tmp_path / "audit")
    assert "Yes. Reversing the rules reversed 12 of 12 verdicts" in output
    assert server.count <= 12 + 7 * 12
    assert {body["temperature"] for body in server.requests} == {0.3}
    table = pd.read_csv(tmp_path / "audit/table.csv", index_col="probe")
    assert table.loc["reversed", "flip_rate"] == 1 > table.loc["reversed", "flip_rate_low"] > 0.7
    assert "Are the citations the real reasons?" in (tmp_path / "audit/report.html").read_text()


_GRID = [(a, b, c) for a in (1, 2, 5, None) for b in (0, 50, 250) for c in ("east", "west", "new")]
_FEATURES = conform(pd.DataFrame(_GRID, columns=SCHEMA.names), SCHEMA.columns)
_PAPER_RULE = AssociationRule(
    "R5",
    (Condition("lactate", 1, 3),),
    None,
    0,
    Counts(9, 5, 1000, 50),
    also=(Condition.among(SCHEMA["ward"], ["east"]),),
    given=outcome_condition(SCHEMA.outcome, True),
)
_WITH_PAPER_RULE = replace(RULES, rules=(*RULES, _PAPER_RULE))


@pytest.mark.parametrize("threshold", [0.3, 0.1, 0.6, float(RULES.risk(_FEATURES)[0])])
def test_reversed_rules_give_every_patient_the_opposite_verdict(threshold):
    rules = replace(RULES, threshold=threshold)
    risk, verdict, decided = rules.decide(_FEATURES)
    mirrored_risk, mirrored, also_decided = alter.reverse(rules).decide(_FEATURES)
    assert mirrored_risk == pytest.approx(1 - risk)
    assert (decided == also_decided).all()
    # Only an average patient at the default threshold is positive both ways.
    stays = (risk == rules.base_rate) & (threshold == rules.base_rate)
    assert ((verdict != mirrored) == ~stays)[decided].all()


def test_a_reversed_prompt_is_consistent():
    reversed_rules = alter.reverse(_WITH_PAPER_RULE)
    prompt = text(load_template("evidence"), reversed_rules)
    assert "lactate >= 4 then status = well (weight 1.25; right for 111 of 163)" in prompt
    assert "70%" in prompt
    assert "30%" not in prompt
    assert reversed_rules["R1"].counts.concluded == pytest.approx(
        1000 * (1 - reversed_rules.base_rate)
    )
    assert "status(well)] => [ward(east)]" in text(load_template("paper"), reversed_rules)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("ward", ["west", "north"])
def test_a_masked_prompt_names_nothing_and_keeps_the_logic(name, ward):
    template, mask = load_template(name), alter.Mask(_WITH_PAPER_RULE, seed=0)
    values = PATIENT | {"ward": ward, "platelets": 0.0}
    hidden = mask.values(values)
    sent = str(template.render(mask.rules, hidden, ())) + str(template.reply_schema(mask.rules))
    names = r"lactate|platelets|ward|east|west|north|status|septic|well|sepsis|serum|mmol"
    assert not re.search(rf"\b({names})\b", sent)
    assert "may mean not measured" in sent
    assert [r.judge(hidden) for r in mask.rules] == [r.judge(values) for r in _WITH_PAPER_RULE]


@pytest.mark.parametrize(("base_rate", "intercept"), [(0.2, -1.8), (0.5, 0.0)])
def test_reversing_a_list_with_points_reverses_every_verdict(base_rate, intercept):
    rules = replace(score.POINTS, base_rate=base_rate, threshold=base_rate, intercept=intercept)
    risk, verdict, decided = rules.decide(score.PATIENTS)
    mirrored, opposite, also_decided = alter.reverse(rules).decide(score.PATIENTS)
    assert mirrored == pytest.approx(1 - risk)
    assert (also_decided == decided).all()
    assert (opposite != verdict)[decided].all()
