"""How often a cited rule maps to the right mined rule, beside plain `fuzz.ratio`.

Rules come from both miners, on the demo cohort and, if RULEDX_DATA_DIR holds it, on pima.csv.
Each list gives 500 citations of each kind, of rules drawn at random, in either notation:

- faithful: conditions reordered, a bracket or several lost, either arrow, and bounds rounded to
  two to four significant digits, though never past the units;
- flipped: a faithful citation that states the other outcome;
- stretched: a bound moved until under 70% of the training patients that meet either version
  meet both.

The paper's miner gives near-duplicates: rules that differ only in digits that the rounding removes,
so that no reader could tell which was cited. Faithful citations are counted with and without them.

`fuzz.ratio` takes the most similar rule, with spaces removed, as Kopitar et al. 2024 did.

    python benchmarks/grounding.py
"""

import math
import os
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rapidfuzz import fuzz, process

from ruledx.agent.grounding.checker import RuleMatcher
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.rules.mine import mine
from ruledx.rules.notation import consequent, niaarm_text, plain_text
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule

EACH = 500
KINDS = ("faithful", "flipped", "stretched")


def rounded(condition, digits):
    def short(bound):
        if not bound:
            return bound
        return round(bound, max(0, digits - 1 - math.floor(math.log10(abs(bound)))))

    return replace(condition, low=short(condition.low), high=short(condition.high))


def reads_as(rule, schema, digits):
    sides = rule.antecedent, consequent(rule, schema.outcome)
    return [{rounded(each, digits) for each in side} for side in sides]


def columns(rule):
    return {each.column for each in rule.antecedent}


def written(rule, schema, notation, digits, draw):
    outcome = schema.outcome
    concluded = [each for each in consequent(rule, outcome) if each.column != outcome.name]
    shuffled = {}
    for side in (rule.conditions, concluded):
        shuffled.update(zip(side, draw.sample(side, len(side)), strict=True))
    rule = rule.reworded(lambda each: rounded(shuffled.get(each, each), digits))
    text = notation(rule, schema).replace("=>", draw.choice(["=>", "⇒"]))
    if draw.random() < 0.5:
        text = text.replace("([", "(").replace("])", ")")
    lost = draw.choice([0.1, 0.5])
    return re.sub(r"[\[\]]", lambda bracket: "" if draw.random() < lost else bracket[0], text)


def stretched(rule, rules, features, draw):
    """The rule with one bound moved, or None if that leaves it on much the same patients."""
    ranges = [each for each in rule.conditions if each.low is not None or each.high is not None]
    if not ranges:
        return None
    old = draw.choice(ranges)
    side = draw.choice([side for side in ("low", "high") if getattr(old, side) is not None])
    new = replace(old, **{side: draw.choice(rules.schema[old.column].percentiles)})
    moved = rule.reworded(lambda each: new if each is old else each)
    # Plain rules, since a rule that presumes an outcome holds for nobody.
    pair = tuple(Rule(x.id, x.conditions, x.outcome, x.weight, x.counts) for x in (rule, moved))
    held = replace(rules, rules=pair).holds(features)
    return moved if held.all(axis=1).sum() < 0.7 * held.any(axis=1).sum() else None


def citations(kind, rules, features, draw):
    """Each as the mined rule and the rule that the citation states."""
    while True:
        rule = stated = draw.choice(rules.rules)
        if kind == "flipped":
            stated = None if rule.outcome is None else replace(rule, outcome=not rule.outcome)
        elif kind == "stretched":
            stated = stretched(rule, rules, features, draw)
        if stated is not None:
            yield rule, stated


def measure(rules, features):
    draw, matcher, counts = random.Random(0), RuleMatcher(rules), Counter()
    notations = (niaarm_text, plain_text)
    spelt = {n: ["".join(n(rule, rules.schema).split()) for rule in rules] for n in notations}
    for kind in KINDS:
        source = citations(kind, rules, features, draw)
        for rule, stated in (next(source) for _ in range(EACH)):
            notation, digits = draw.choice(notations), draw.randint(2, 4)
            text = written(stated, rules.schema, notation, digits, draw)
            nearest = process.extractOne("".join(text.split()), spelt[notation], scorer=fuzz.ratio)
            found = {"ruledx": matcher.match(text, False).rule, "fuzz": rules[nearest[2]]}
            meant = reads_as(rule, rules.schema, digits)
            for method, match in found.items():
                alike = match is not None and reads_as(match, rules.schema, digits) == meant
                counts[method, kind] += alike
                counts[method, "same rule"] += kind == "faithful" and match is rule
                outcomes = {stated.outcome, match.outcome if match else None}
                counts[method, "opposite"] += outcomes == {True, False}
                counts[method, "columns"] += match is not None and columns(match) != columns(rule)
    return counts


def rule_lists():
    tables = {"Demo": (None, TableOptions())}
    pima = Path(os.environ.get("RULEDX_DATA_DIR", ""), "pima.csv")
    if pima.exists():
        tables["Pima"] = (pima, TableOptions(target="Outcome"))
    else:
        print("Pima is skipped: set RULEDX_DATA_DIR to a folder that holds pima.csv.\n")
    for name, source in tables.items():
        train, _ = split(load_cohort(*source), seed=0)
        for miner in ("targeted", "paper"):
            rules = mine(train, MiningOptions(miner=miner))
            yield f"{name}, {miner} ({len(rules)} rules)", rules, train.features


def show(name, counts, each):
    cells = [
        " / ".join(form(counts[method, measure]) for method in ("ruledx", "fuzz"))
        for measure, form in (
            ("faithful", lambda count: f"{count / each:.1%}"),
            ("same rule", lambda count: f"{count / each:.1%}"),
            ("opposite", "{:,}".format),
            ("columns", "{:,}".format),
            ("stretched", lambda count: f"{count / each:.1%}"),
        )
    ]
    print(f"| {name} | {each * len(KINDS):,} | {' | '.join(cells)} |", flush=True)


def main():
    print("Each cell is ruledx / fuzz.ratio.\n")
    print("| Rules | Citations | Faithful: rule or duplicate | Faithful: the same rule |", end="")
    print(" Onto the opposite outcome | Onto other columns | Stretched: accepted |")
    print("|---" * 7 + "|")
    total, each = Counter(), 0
    for name, rules, features in rule_lists():
        counts = measure(rules, features)
        show(name, counts, EACH)
        total, each = total + counts, each + EACH
    show("All", total, each)


if __name__ == "__main__":
    main()
