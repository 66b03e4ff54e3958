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
