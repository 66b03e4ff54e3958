import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.errors import RuledxError
from ruledx.prompts.template import BUILT_IN, MOST_TEMPLATE_BYTES, Template, load_template
from tests.prompts.examples import PATIENT, RULES, text


def test_a_plain_file_is_one_user_message_with_the_default_reply(tmp_path):
    path = tmp_path / "plain.txt"
    path.write_text("{{ patient }}\n{{ rules }}\nSay {{ outcomes }}.\n", encoding="utf-8-sig")
    template = load_template(path)
    assert template.render(RULES, PATIENT) == (
        (
            "user",
            "lactate (serum lactate): 5.5 mmol/L\n"
            "platelets: 250\n"
            'ward: "west"\n'
            "R1: if lactate >= 4 then status = septic (weight 1.25; right for 111 of 163)\n"
            "R3: if ward = west then status = well (weight 0.75; right for 340 of 400)\n"
            'Say "septic" (has sepsis) or "well" (does not have sepsis).',
        ),
    )
    schema = template.reply_schema(RULES)
    assert schema["required"] == list(schema["properties"]) == ["outcome", "rules", "reason"]
    assert schema["properties"]["outcome"]["enum"] == ["septic", "well"]
    assert schema["additionalProperties"] is False


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "{% for f in patient %}{{ f.name }}={{ f.value }};{% endfor %}",
            'lactate=5.5;platelets=250;ward="west";',
        ),
        ("{% for name, value in patient.items() %}{{ value }} {% endfor %}", '5.5 250 "west"'),
        ("{% for f in patient %}{{ patient[f] }} {% endfor %}", '5.5 250 "west"'),
        ("{% for r in rules %}{{ r.id }} {{ r.outcome }} {% endfor %}", 'R1 "septic" R3 "well"'),
        ("{% for label in outcomes %}{{ label }}{% endfor %}", '"septic""well"'),
        ("{{ patient.lactate > 4 and patient['ward'] == 'west' }}", "True"),
        (
            "{{ rules | selectattr('outcome', 'eq', outcomes.positive) | map(attribute='id') }}",
            "R1",
        ),
        ("{{ rules | sum(attribute='weight') }}", "2.0"),
        ("{{ '{:.0%}'.format(rules[0].confidence) }} {{ '%.1f' % base_rate }}", "68% 0.3"),
        ("{{ '+'.join(rules[:2] | map(attribute='id')) }}", "R1+R3"),
        ("{{ '/'.join(outcomes) }} {{ 'x'.replace('x', rules[0].held) }}", '"septic"/"well" 163'),
        ("{% set r = rules | reverse %}{{ r | length }} {{ r[0].id }} {{ r[0].id }}", "2 R3 R3"),
        ("{{ rules | map(attribute='id') | indent(2) }}", "R1\n  R3"),
        ("{{ patient | tojson }}", '{"lactate": 5.5, "platelets": 250.0, "ward": "west"}'),
        ("{% macro twice(x) %}{{ x }}{{ x }}{% endmacro %}{{ twice(target) }}", "statusstatus"),
        (
            "{% set n = namespace(seen=0) %}"
            "{% for r in rules %}{% set n.seen = n.seen + 1 %}{% endfor %}{{ n.seen }}",
            "2",
        ),
        (
            "{% settings rules='all' %}{{ rules | join(' ', attribute='holds') }}",
            "True False True False",
        ),
        ("{% settings rules='none' %}{{ rules }} {{ unjudged }}", "(none) (none)"),
    ],
)
def test_variables_can_be_taken_apart(source, expected):
    assert text(source) == expected


def test_messages_and_reply_are_declared():
    template = Template(
        "mine",
        """{% settings reply="text" %}
        {% message "system" %}Be brief.{% endmessage %}
        {% for rule in rules %}
        {% message "user" %}{{ rule.id }}{% endmessage %}
        {% endfor %}""",
    )
    assert template.render(RULES, PATIENT) == (
        ("system", "Be brief."),
        ("user", "R1"),
        ("user", "R3"),
    )
    assert template.reply_schema(RULES) is None
    assert Template("mine", "{% settings schema=false %}x").reply_schema(RULES) is None


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        ("{{ patinet }}", "did you mean 'patient'"),
        ("{% if false %}{{ rulez }}{% endif %}", "did you mean 'rules'"),
        ("{% for r in rules if r.held < 0 %}{{ r.wieght }}{% endfor %}", "did you mean 'weight'"),
        ("{% if false %}{{ patient.lactat }}{% endif %}", "did you mean 'lactate'"),
        ("{% if false %}{{ patient.LACTATE }}{% endif %}", "did you mean 'lactate'"),
        ("{% if false %}{{ rules | lenght }}{% endif %}", "did you mean 'length'"),
        ("Rules: {% for r in rules %}{{ r.unit }}{% endfor %}", "no attribute 'unit'"),
        ("{{ rules[0].id }}", "no element 0"),
        ("{{ 1 / (rules | length) }}", "division by zero"),
        ("{{ patient.items }}", "put () after it"),
        ("{{ rules | random }}", "no filter 'random'"),
        ("{{ patient }", "unexpected '}'"),
        ("{% for rule in rules %}", "endfor"),
        ("{% settings rules='some' %}", '"holding" or "all" or "none"'),
        ("{% settings rule='all' %}", "no setting 'rule'"),
        ("{% settings fields=['reason'] %}", 'a list of "outcome"'),
        ("{% settings reply='text', reply='json' %}", "set twice"),
        ("{% message 'doctor' %}x{% endmessage %}", "needs a role"),
        ("stray {% message 'user' %}x{% endmessage %}", "outside every message"),
        (
            "{% message 'user' %}{% message 'user' %}{% endmessage %}{% endmessage %}",
            "hold another",
        ),
        ("{% include 'other.txt' %}", "cannot read another file"),
    ],
)
def test_a_mistake_is_reported_with_file_and_line(tmp_path, second_line, cause):
    path = tmp_path / "mine.jinja"
    path.write_text(f"{{# first #}}\n{second_line}")
    with pytest.raises(RuledxError) as raised:
        load_template(path).check(RULES)
    assert f"{path}, line 2: " in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    "source",
    [
        "{{ truth }}",
        "{{ patient.status }}",
        "{{ patient['sta' ~ 'tus'] }}",
        "{{ patient.id }}",
        "{{ patient.__class__ }}",
        "{{ rules[0]['_val' ~ 'ues'] }}",
        "{{ rules | map(attribute='_facts') }}",
        "{{ '{0._fields}'.format(patient) }}",
    ],
)
def test_outcome_identifier_and_internals_are_out_of_reach(source):
    with pytest.raises(RuledxError):
        text(source, status="septic", id="MRN-7")


def test_only_features_are_shown_whatever_the_caller_passes():
    assert "MRN" not in text("{{ patient }}{{ patient | tojson }}", id="MRN-7", status="MRN")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text() | st.sampled_from(["{{ 7*7 }}", 'a"\nR9: x', "\u2028\x85", "{% endmessage %}"]))
def test_any_cell_stays_one_quoted_value(cell):
    for template in _TEMPLATES:
        usual, odd = (template.render(RULES, PATIENT | {"ward": w}, ()) for w in ("north", cell))
        assert [len(m.content.splitlines()) for m in odd] == [
            len(m.content.splitlines()) for m in usual
        ]
        after_name = odd[-1].content.split("ward", 1)[1].removeprefix('"').removeprefix(": ")
        assert json.JSONDecoder().raw_decode(after_name)[0] == cell


_TEMPLATES = [*map(load_template, BUILT_IN), Template("plain", "{{ patient }}")]


@pytest.mark.parametrize("value", [None, 0.0])
def test_a_missing_value_or_suspect_zero_is_not_a_low_number(value):
    source = "{{ patient.platelets < 100 }} {{ patient.platelets | int }}"
    shown = "missing" if value is None else "recorded as 0, which may mean not measured"
    assert text(source, platelets=value) == f"False {shown}"


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(10**6) %}{% endfor %}",
        "{{ 'x' * 5000000 }}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "x" * (MOST_TEMPLATE_BYTES + 1),
    ],
    ids=lambda source: source[:40],
)
def test_rendering_is_bounded(source):
    with pytest.raises(RuledxError, match=r"over|too large|too deeply"):
        text(source)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "evidence, paper"),
        (b"\xff\xfe", "UTF-8"),
        (b" ", "no user message"),
        (b"x" * 10**6, "100 kB"),
    ],
    ids=["absent", "not text", "empty", "large"],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    path = tmp_path / "bad.jinja"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(RuledxError, match=f"bad.jinja.*{cause}"):
        load_template(path).check(RULES)


def test_a_template_can_go_to_a_worker_process():
    template = load_template("evidence")
    assert text(pickle.loads(pickle.dumps(template))) == text(template)
