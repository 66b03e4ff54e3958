"""A made-up table and a scripted model, both full of text that must stay text."""

import json
import re

import numpy as np
import pandas as pd

from tests.mock_server import follow_rules

SUGAR = "</script><script>window.ran=1</script>"
AGE = "[bold]age $\\x$ 年齢"
WARD = "=ward"
MARKUP = "<img src=x onerror=window.ran=1>"
ODD_PATIENT = "#1 & <b>?id=2"
WORDS = "</script><script>window.ran=1</script> [red]x[/] \x1b[2J\x1b]0;title\x07 \u202e"
UNUSABLE = "I would rather not say."


def table(rows=500):
    generator = np.random.default_rng(0)
    sugar, age = generator.normal(120, 20, rows).round(), generator.integers(20, 80, rows)
    ward = generator.choice(["=1+1", MARKUP, "east"], rows)
    odds = (sugar - 125) / 10 + (age - 50) / 15 + 2 * (ward == MARKUP) - 1
    ill = generator.logistic(size=rows) < odds
    return pd.DataFrame(
        {
            "code": [f"{ODD_PATIENT} {number}" for number in range(rows)],
            SUGAR: np.where(generator.random(rows) < 0.12, 0, sugar),
            AGE: np.where(generator.random(rows) < 0.1, np.nan, age),
            WARD: ward,
            "weight": generator.normal(80, 9, rows).round(1),
            "ill": np.where(ill, "yes", "no"),
        }
    )


def misstates(request):
    """Gives a false weight. Told so, it corrects that for some patients."""
    weight = re.search(r"^weight: (.*)$", request.text, re.M)[1]
    is_corrected = request.messages[-2].role == "assistant" and float(weight) > 80
    said = f"😀 {MARKUP} The ward is {MARKUP}. The weight is {weight if is_corrected else 199}."
    return json.dumps({**json.loads(follow_rules(request.body)), "reason": said})


def erratic(request):
    """Follows the rules, but for one stray citation, one retry, and one dissenting vote."""
    reply = {**json.loads(follow_rules(request.body)), "reason": WORDS}
    if (request.vote, request.attempt) == (1, 0) or len(request.text) % 7 == 0:
        return UNUSABLE
    if request.vote == 0:
        reply["rules"].append("R999")
    if request.vote == 4 and len(request.text) % 2:
        reply["outcome"] = {"yes": "no", "no": "yes"}[reply["outcome"]]
    return json.dumps(reply)


ARABIC, HEBREW = "العمر بالسنوات", "מחלקה"
JAPANESE = "空腹時血糖値の過去十二か月間における外来および入院時の測定値の平均"
LONG = "systolic_blood_pressure_at_first_visit_seated_left_arm_second_reading_mmhg_" * 2


def worldwide(rows=400):
    """Names that run right to left, are wide, or are long. Ids differ only in their middles."""
    generator = np.random.default_rng(0)
    age, sugar, pressure = generator.integers(20, 80, (3, rows))
    ward = generator.choice(["מזרח", "מערב"], rows)
    odds = 4 * (abs(age - 50) < 12) + (sugar + pressure - 130) / 15 + 2 * (ward == "מזרח")
    ill = generator.logistic(size=rows) + 0.5 < odds
    return pd.DataFrame(
        {
            "code": [
                f"UNIVERSITY_HOSPITAL_NORTH_2024_{n:05}_OUTPATIENT_VISIT" for n in range(rows)
            ],
            ARABIC: age,
            JAPANESE: sugar,
            LONG: np.where(generator.random(rows) < 0.2, np.nan, pressure),
            HEBREW: ward,
            "ill": np.where(ill, "yes", "no"),
        }
    )


def careless(request):
    """Spells each id three ways, and for some patients cites or says what is not so."""
    reply, fault = json.loads(follow_rules(request.body)), len(request.text) % 5
    ids = [each for id in reply["rules"] for each in (id, id.lower(), f"Rule {id[1:]}")]
    more = [[], ["R1", "R2", "R3", "R4"], ["R99", "r99", "Rule 99"], [LONG * 2], []][fault]
    reason = f"{ARABIC} is 199." if fault == 4 else f"The rule 22 <= {ARABIC} <= 59 matters."
    return json.dumps({**reply, "rules": ids + more, "reason": reason})
