"""A template in another language, which sends no built-in English."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest

from ruledx import Agent, RuledxError
from ruledx.data.schema import Column, Outcome, Schema
from ruledx.prompts.template import Template
from ruledx.rules.counts import Counts
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet
from tests.jobs.lab.scripted import Counted
from tests.prompts.examples import RULES, text

JAPANESE = """{% settings rules="all", fields=["reason", "risk", "outcome", "rules"], words={
  "missing": "欠測", "zero": "0(未測定の可能性)", "if": "もし", "then": "ならば", "and": "かつ",
  "in": "∈", "is missing": "が欠測", "is": "は",
  "outcome": "判定", "rules": "規則", "reason": "理由", "risk": "確率",
  "false": "次の記述は誤りです。", "not given": "記録にありません", "again": "直して再回答。"} %}
{{ columns }}
{% for rule in rules %}
{{ rule.id }}: {{ rule.text }} 重み {{ rule.weight }} {{ rule.when }}
{% endfor %}
{{ examples }}
{{ patient }}
{{ patient.values() | join("、") }} {{ "%.2f" | format(risk) }}
{{ target }}は{{ outcomes.positive }}か{{ outcomes.negative }}か。"""
WARD = Column("病棟", "category", ("東", "西", "南"))
SCHEMA = Schema(
    (
        Column("乳酸", "number", (), (0.5, 2.0, 9.0)),
        Column("血小板", "number", (), (20.0, 200.0, 600.0), zero="suspect"),
        WARD,
    ),
    Outcome("敗血症", "有", "無"),
)
CONDITIONS = (
    (Condition("乳酸", low=4), Condition.among(WARD, ["東", "西"])),
    (Condition("病棟", missing=True),),
    (Condition("血小板", high=100, skips_zero=True),),
)
LISTED = RuleSet(
    tuple(Rule(f"R{n}", c, True, 0.5, Counts(9, 6, 30, 9)) for n, c in enumerate(CONDITIONS, 1)),
    SCHEMA,
    base_rate=0.3,
    threshold=0.3,
)


def test_no_english_is_sent_in_the_prompt_the_schema_or_a_follow_up():
    reply = {"理由": "乳酸 = 8.8, HbA1c 9.4%", "確率": 0.4, "判定": "有", "規則": ["R2"]}
    model = Counted(lambda request: json.dumps(reply, ensure_ascii=False))
    rows = pd.DataFrame({"乳酸": [5.5, None], "血小板": 0, "病棟": None, "敗血症": ["有", "無"]})
    agent = Agent(model, template=Template("ja", JAPANESE), votes=1)
    (found,) = agent.diagnose(LISTED, rows[:1], examples=rows)
    assert (found.verdict, found.risk, found.verified_ids) == ("有", 0.4, ["R2"])
    first, follow_up = model.requests
    assert "R1: もし 乳酸 >= 4 かつ 病棟 ∈ {東, 西} ならば 敗血症 = 有" in first.text
    assert re.search("誤りです。.*乳酸 は 5.5.*記録にありません", follow_up.text, re.S)
    assert set(re.findall("[A-Za-z]+", follow_up.text)) == {"R", "HbA", "c"}
    schema = json.dumps(first.body["response_format"]["json_schema"], ensure_ascii=False)
    assert set(re.findall("[A-Za-z]{2,}", schema)) <= {  # the keywords of JSON Schema
        *("name", "title", "json", "strict", "true", "false", "schema", "type", "properties"),
        *("object", "string", "number", "array", "items", "enum", "required"),
        "additionalProperties",
    }


def test_a_name_that_holds_a_keyword_is_not_translated():
    rule = replace(RULES[0], conditions=(Condition("in and out", low=1), Condition("a", low=2)))
    source = '{% settings rules="all", words={"and": "und"} %}{{ rules[0].when }}'
    columns = Column("in and out", "number"), Column("a", "number")
    rules = replace(RULES, rules=(rule,), schema=replace(RULES.schema, columns=columns))
    assert text(source, rules) == '"in and out" >= 1 und a >= 2'


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ('words={"mising": "fehlt"}', 'words must be like .*"missing" or "if"'),
        ('words={"missing": 0}', "words must be like"),
        ('words=["fehlt"]', "words must be like"),
        ('words={"reason": "Outcome"}', "each key of a reply needs a word of its own"),
        ("examples=0", "examples must be a whole number from 1 to 100"),
    ],
)
def test_a_bad_setting_is_explained(setting, said):
    with pytest.raises(RuledxError, match=f"line 1: .*{said}"):
        Template("mine", f"{{% settings {setting} %}}x")
