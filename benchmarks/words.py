"""How well false statements are found in real replies. It needs no model and no network.

benchmarks/words/ holds SmolLM3-3B's reasons for patients of the demo cohort, with each patient's
values, and the rules that it was shown. docs/measurements.md says how they were recorded. Each was
model-labelled from the patient and the rules, before the checker's output was seen, by this rule:

A reason is false if it states, or plainly implies, any of these:
- a value, bound, range or category that is not the patient's. Rounding is allowed, and so is
  "over 60" for 60. "Poor" for "fair" is false; "good" for "very good" is not;
- "high", "low" or "normal", where neither usual clinical limits nor a rule that holds support it;
- a measurement or finding that the patient does not have;
- a wrong column, bound, weight or risk for a rule or the rules, or wrong facts about the similar
  patients in the prompt.
An adjective before a list is taken to be about its first item only. Judgements of what raises the
risk, or what outweighs what, are not labelled. `fault` says what is false, and is otherwise empty.
The checker was fitted to the file named `development`, so its figures are too good.

    python benchmarks/words.py [--errors]
"""

import json
import sys
from pathlib import Path

from scipy.stats import binomtest

from ruledx import RuleSet
from ruledx.agent.diagnosis import Check, Diagnosis, Vote
from ruledx.agent.words.checker import WordChecker

FOLDER = Path(__file__).with_suffix("")


def share(name: str, marks: list[bool]) -> None:
    if marks:
        count, total = sum(marks), len(marks)
        low, high = binomtest(count, total).proportion_ci(method="wilson")
        print(f"  {name}: {count} of {total}, {count / total:.1%} ({low:.1%} to {high:.1%})")


def measure(path: Path) -> None:
    checker = WordChecker(RuleSet.load(FOLDER / "rules.json"))

    def vote(said: dict, values: dict) -> Vote:
        statements = checker.check(said["reason"], values)
        if "--errors" in sys.argv and bool(said["fault"]) == all(x.true for x in statements):
            print(f"  {said}\n    {[each.text for each in statements if not each.true]}")
        return Vote(
            checker.rules.schema.outcome.label(said["outcome"]),
            said["reason"],
            statements=statements,
        )

    print(path.stem)
    # What the checker found, and whether the label is false.
    first, shown, again = [], [], []
    for patient in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        cast, follow_up = vote(patient, patient["values"]), None
        first.append((cast.check, bool(patient["fault"])))
        if said := patient.get("follow_up"):
            follow_up = vote(said, patient["values"])
        chosen = Diagnosis("", cast.outcome, None, (cast,), follow_up=follow_up).shown
        shown.append((chosen.check, bool((patient if chosen is cast else said)["fault"])))
        again += shown[-1:] * bool(said)
    share("False reasons", [false for _, false in first])
    share("False ones caught", [check is Check.FALSE for check, false in first if false])
    share("True ones flagged", [check is Check.FALSE for check, false in first if not false])
    share("Not checked", [check is Check.NOT_CHECKED for check, _ in first])
    share("False among the unflagged", [x for check, x in first if check is not Check.FALSE])
    share("False among those checked as true", [x for check, x in first if check is Check.TRUE])
    if again:
        print("  After the follow-up, of the reasons shown")
        share("False among those asked again", [false for _, false in again])
        share("False", [false for _, false in shown])
        share("Flagged", [check is Check.FALSE for check, _ in shown])
        share("False among the unflagged", [x for check, x in shown if check is not Check.FALSE])


if __name__ == "__main__":
    for each in sorted(FOLDER.glob("*.jsonl")):
        measure(each)
