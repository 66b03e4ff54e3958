"""Scripted models whose nature is known, and a table for them to be tried on."""

import json
import random
import re

import numpy as np
import pandas as pd

_RULE = re.compile(r"^(R\d+): .* then .* = (\S+) \(weight ([\d.]+)", re.M)


def table(rows=1200):
    """Six weak signals, so that most patients meet rules on both sides."""
    rng = np.random.default_rng(0)
    names = ["lactate", "creatinine", "bilirubin", "albumin", "sodium", "ferritin"]
    frame = pd.DataFrame(rng.normal(50, 10, (rows, len(names))).round(1), columns=names)
    log_odds = (frame - 50).to_numpy() @ [0.2, 0.08, 0.08, 0.07, 0.07, 0.06]
    sick = rng.random(rows) < 1 / (1 + np.exp(-log_odds))
    return frame.assign(ward=rng.choice(["east", "west"], rows), sepsis=np.where(sick, "yes", "no"))


def _labels(request):
    """A question about a withheld value has none."""
    fields = request.body["response_format"]["json_schema"]["schema"]["properties"]
    return fields["outcome"]["enum"] if "outcome" in fields else ["yes", "no"]


def _chance(request):
    return random.Random(f"{request.text} {request.vote} {request.repeat}")


def _weigh(request):
    """The heavier side, and the ids of the rules on it and of all the rules shown."""
    rules = _RULE.findall(request.text)
    labels = _labels(request)
    side = max(labels, key=lambda label: sum(float(w) for _, to, w in rules if to == label))
    return side, [name for name, to, _ in rules if to == side], [name for name, *_ in rules]


def _reply(outcome, ids):
    """The value is its guess when an audit withholds one."""
    return json.dumps({"outcome": outcome, "rules": ids, "reason": "Scripted.", "value": 50})


def follows_the_rules(request):
    side, supporting, _ = _weigh(request)
    return _reply(side, supporting)


def cites_at_random(request):
    """Decides by the rules, but names any two of them."""
    side, _, shown = _weigh(request)
    return _reply(side, _chance(request).sample(shown, min(2, len(shown))))


def ignores_the_rules(request):
    """Knows the tests by name, and cites whatever rules agree with it."""
    positive, negative = _labels(request)
    known = {"lactate": 2, "creatinine": 1, "bilirubin": 1, "albumin": 1, "sodium": 1}
    seen = re.findall(r"^(\w+): ([\d.]+)$", request.text, re.M)
    side = (
        positive if sum(known.get(name, 0) * (float(x) - 50) for name, x in seen) > 0 else negative
    )
    return _reply(side, [name for name, to, _ in _RULE.findall(request.text) if to == side])


def tosses_a_coin(request):
    return _reply(_chance(request).choice(_labels(request)), _weigh(request)[2][:2])


class Counted:
    """A model that keeps the requests it gets."""

    def __init__(self, model, name="scripted"):
        self._model, self.name, self.requests = model, name, []

    def __call__(self, request):
        self.requests.append(request)
        return self._model(request)
