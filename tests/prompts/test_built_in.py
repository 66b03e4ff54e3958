import re
from dataclasses import replace

import pandas as pd
import pytest

from ruledx.data.cohort import patient_values
from ruledx.data.columns.reader import conform
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.errors import RuledxError
from ruledx.jobs.lab.alter import reverse, without
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.mine import mine
from ruledx.rules.search import Search
from tests.prompts.examples import PATIENT, RULES, SCHEMA, text
from tests.report import score


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in(name):
    template = load_template(name)
    template.check(RULES)
    template.check(replace(RULES, rules=()))
    assert not re.search("(?i)diabet|glucose|insulin", template.source)
    one, other = (template.render(RULES, PATIENT | {"lactate": x}, ()) for x in (1.0, 7.0))
    assert one[:-1] == other[:-1], "what all patients share comes first"
    assert one[-1] != other[-1]
    assert re.search(
        r'platelets"?: "?recorded as 0, which may mean not measured', text(template, platelets=0.0)
    )


@pytest.mark.parametrize("name", ["evidence", "stepwise"])
def test_only_rules_that_hold_are_shown_with_weights_and_counts(name):
    prompt = text(load_template(name))
    assert re.findall(r"^R\d+", prompt, re.M) == ["R1", "R3"]
    assert "weight 1.25; right for 111 of 163" in prompt
    assert '"septic" means that the patient screens positive for sepsis' in prompt
    assert "lactate: serum lactate (mmol/L)" in prompt
    assert "could not be judged" not in prompt


@pytest.mark.parametrize("name", ["evidence", "stepwise"])
def test_rules_that_could_not_be_judged_are_named(name):
    prompt = text(load_template(name), lactate=None, platelets=0.0)
    assert re.search(
        r"could not be judged.*R1 \(lactate\), R2 \(platelets\), R4 \(lactate\)", prompt
    )


def test_the_default_prompt_does_not_state_the_verdict():
    """Apart from the values, the rule lines and the risk, it is the same for both sides."""
    template = load_template("evidence")
    positive, negative = (
        re.sub(
            r"(?m)^(R\d+: .*|lactate: \d.*|Risk by the rules: [\d.]+%)\n?",
            "",
            text(template, lactate=x, platelets=50.0),
        ).strip()
        for x in (5.0, 1.0)
    )
    assert positive == negative


@pytest.mark.parametrize("threshold", [0.05, 0.2, 0.29, 0.31, 0.5, 0.8, 1.0, "a patient's risk"])
@pytest.mark.parametrize("name", ["evidence", "stepwise"])
def test_following_the_prompt_gives_the_rules_verdict_at_any_threshold(name, threshold):
    grid = [(a, b, c) for a in (1, 2, 5) for b in (50, 250) for c in ("east", "west")]
    features = conform(pd.DataFrame(grid, columns=SCHEMA.names), SCHEMA.columns)
    if isinstance(threshold, str):
        threshold = float(RULES.risk(features)[0])
    rules, template = replace(RULES, threshold=threshold), load_template(name)
    _, verdicts, decided = rules.decide(features)
    for (_, values), verdict in zip(
        patient_values(features[decided]), verdicts[decided], strict=True
    ):
        prompt = text(template, rules, **values)
        assert "weigh more" not in prompt
        label, how, margin = re.search(
            r'Answer "(\w+)" only if .* by (at least|more than) ([\d.]+\d)', prompt
        ).groups()
        weights = re.findall(r"= (\w+) \(weight ([\d.]+)", prompt)
        lead = round(sum(float(w) if side == label else -float(w) for side, w in weights), 2)
        wins = lead >= float(margin) if how == "at least" else lead > float(margin)
        assert (wins == (label == "septic")) == verdict


def test_paper_has_three_messages_and_the_whole_list():
    template = load_template("paper")
    _, rules, question = template.render(RULES, PATIENT)
    assert rules.content.count("=>") == len(RULES)
    assert "[lactate([4, inf])] => [status(septic)]" in rules.content
    assert "Outcome = x" in question.content
    assert "Rules = [" in question.content
    assert template.reply_schema(RULES) is None


def test_stepwise_reasons_before_it_decides():
    assert list(load_template("stepwise").reply_schema(RULES)["properties"]) == [
        "reason",
        "rules",
        "outcome",
    ]


def test_no_rules_learns_nothing_from_the_list():
    template, other = load_template("no-rules"), replace(RULES, rules=(), base_rate=0.9)
    assert text(template) == text(template, other)
    assert template.reply_schema(RULES) == template.reply_schema(other)


def test_the_default_prompt_on_pima_is_short(real_table):
    train, test = split(load_cohort(real_table("pima.csv"), TableOptions(target="Outcome")), seed=0)
    rules, template = mine(train), load_template("evidence")
    prompts = [template.render(rules, values) for _, values in patient_values(test.features)]
    assert sum(len(m.content) for prompt in prompts for m in prompt) / len(prompts) < 1500


@pytest.mark.parametrize("rules", [score.BANDS, score.POINTS, reverse(score.POINTS)])
def test_risk_and_margin_are_those_of_the_list_that_is_shown(rules):
    template = Template("mine", "{{ risk | float }} {{ margin }} {{ risk }}")
    for shown in rules, without(rules, {"R1", "R6"}):
        answers = zip(patient_values(score.PATIENTS), *shown.decide(score.PATIENTS), strict=True)
        for (_, values), risk, verdict, decided in answers:
            exact, margin, *printed = template.render(shown, values)[0].content.split()
            lead = round(sum(rule.signed_weight for rule in shown if rule.judge(values)), 2)
            assert (float(exact), printed[-1]) == (pytest.approx(risk), f"{risk:.1%}")
            assert not decided or verdict == (lead >= float(margin))


def test_a_list_with_points_has_its_own_margin():
    prompt = text(load_template("evidence"), score.POINTS, age=70)
    assert 'outweigh those for "well" by at least 0.42 in total' in prompt
    assert "(weight 1.25; 5 points; right for" in prompt


@pytest.mark.parametrize("name", ["evidence", "stepwise", "no-rules"])
def test_the_model_is_told_that_it_screens(name):
    prompt = text(load_template(name), replace(RULES, search=Search(beats_chance=False)))
    assert "screens positive for sepsis, with a risk of 30.0% or more" in prompt
    assert ("41.4%" in prompt) == ("from chance" in prompt) == (name != "no-rules")


def test_a_printed_risk_does_not_mislead():
    assert text("{{ risk }}", replace(RULES, threshold=0.4141)) == "just under 41.4%"
    assert text("{{ risk }}", replace(RULES, miner="paper")) == "41.4% (only a ranking)"
    with pytest.raises(RuledxError, match='cannot be used with rules="none"'):
        text('{% settings rules="none" %}{{ risk }}')
