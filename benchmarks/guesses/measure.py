"""Both error rates of each guess that ruledx makes about a table, on simulated patients.

    python benchmarks/guesses/measure.py [--rows 60 500 5000] [--seeds 12 4 2] [--only TEXT]

honest   A column's loss is the AUC with the guesses overruled minus the AUC by default, on 2,000
         fresh patients. No kind should lose more than 0.01, or be refused without naming --keep.
traps    A trap is caught if it is left out, made missing, stopped, named as a leak, or kept
         together. An uncaught code is harmless if it costs at most 0.01 on average; an identifier
         or a text, if it earns no rule and no rare text is saved; repeated people, if under 5% of
         the test people have a row in training. At least 95% should be caught or harmless.
others   Distinct people are merged if over 5% of them vanish into other people's groups. At most
         10% of sicker cohorts should be stopped, and every other unit. The other limits are 5%.

Where a mean loss is too near 0.01 to call, the kind gets up to four times as many seeds. Every kind
has the same weight in a rate. The catalogues are model-written. The guesses were developed on them,
so other kinds of column may fare worse.
"""

import argparse
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass, replace

import cohorts
import numpy as np
import outcomes
import people
import traps
import trials
from honest import HONEST

SEEDS = {60: 12, 500: 4, 5000: 2}
LARGEST_LOSS = 0.01
MOST_ROUNDS = 4


@dataclass(frozen=True)
class Guess:
    part: str
    name: str
    trial: object
    kinds: dict
    allowed: float = 0.05  # This share of the trials may be wrong.


GUESSES = [
    *(Guess("honest", name, trials.honest_column, kinds) for name, kinds in HONEST.items()),
    Guess("traps", "codes", trials.missing_code, traps.CODES),
    Guess("traps", "identifiers", trials.private_column, traps.IDENTIFIERS),
    Guess("traps", "names", trials.private_column, traps.NAMES),
    Guess("traps", "dates", trials.private_column, traps.DATES),
    Guess("traps", "free text", trials.private_column, traps.FREE_TEXT),
    Guess("traps", "one-off cells", trials.one_off_cells, traps.ONE_OFF_CELLS),
    Guess("traps", "leaks", trials.leak, traps.LEAKS),
    Guess("traps", "people", trials.repeated_people, people.TOGETHER),
    Guess("others", "people: strangers merged", trials.distinct_people, people.APART),
    Guess("others", "labels: a result dropped", trials.result_label, outcomes.RESULTS),
    Guess("others", "labels: no result kept", trials.no_result_label, outcomes.NO_RESULTS),
    Guess("others", "cohorts: sicker, stopped", trials.sicker_cohort, cohorts.SICKER, 0.1),
    Guess("others", "cohorts: other unit, not stopped", trials.other_unit, cohorts.OTHER_UNIT, 0),
]


@dataclass(frozen=True)
class Measured:
    """These are all the trials of one kind at one size."""

    guess: Guess
    kind: str
    rows: int
    trials: list

    @property
    def losses(self):
        return [trial.loss for trial in self.trials if trial.result == "scored"]

    @property
    def loss(self):
        return np.mean(self.losses) if self.losses else 0.0

    @property
    def error(self):
        """This is the standard error of the mean loss."""
        count = len(self.losses)
        return np.std(self.losses, ddof=1) / np.sqrt(count) if count > 1 else np.inf

    @property
    def costly(self):
        return self.loss > LARGEST_LOSS

    @property
    def why(self):
        reasons = Counter(trial.why for trial in self.trials if trial.why)
        return reasons.most_common(1)[0][0] if reasons else ""

    def share(self, *results):
        return np.mean([trial.result in results for trial in self.trials])

    @property
    def wrong(self):
        return self.share("wrong") + self.costly * self.share("scored")


def measure(guess, kind, rows, seeds):
    measured = Measured(guess, kind, rows, [])
    for start in range(0, MOST_ROUNDS * seeds, seeds):
        try:
            rngs = (generator(kind, rows, seed) for seed in range(start, start + seeds))
            more = [guess.trial(kind, guess.kinds[kind], rng, rows) for rng in rngs]
        except Exception as error:
            error.add_note(f"The kind was {kind!r} of {guess.part}, {guess.name}, at {rows} rows.")
            raise
        measured = replace(measured, trials=measured.trials + more)
        if not measured.losses or abs(measured.loss - LARGEST_LOSS) > 2 * measured.error:
            break
    return measured


def generator(kind, rows, seed):
    """A kind's data depend on its name, so that a slice repeats the figures of a whole run."""
    return np.random.default_rng([zlib.crc32(kind.encode()), rows, seed])


def print_table(title, lines):
    if lines:
        cells = [list(lines[0]), ["---"] * len(lines[0]), *(line.values() for line in lines)]
        text = (" | ".join(str(cell).replace("|", "/") for cell in line) for line in cells)
        print(f"## {title}\n", *(f"| {line} |" for line in text), "", sep="\n", flush=True)


def summary(results, figures, total=True):
    """Make a line for each guess and size, and then one for all the guesses at each size."""
    groups = {}
    for each in results:
        groups.setdefault((each.guess.name, each.rows), []).append(each)
    if total and len({name for name, _ in groups}) > 1:
        for each in results:
            groups.setdefault(("**all**", each.rows), []).append(each)
    return [
        {"Guess": name, "Rows": rows, "Kinds": len(group), **figures(group)}
        for (name, rows), group in groups.items()
    ]


def line(each, **figures):
    place = {"Guess": each.guess.name, "Kind": each.kind, "Rows": each.rows}
    return {**place, "Seeds": len(each.trials), **figures}


def met(group):
    return "met" if np.mean([m.wrong for m in group]) <= group[0].guess.allowed else "missed"


def report_honest(results):
    def figures(group):
        return {
            "Lose over 0.01": sum(m.costly for m in group),
            "Stopped": sum(m.share("stopped") > 0 for m in group),
            "Refused": sum(m.share("wrong") > 0 for m in group),
            "Worst loss": f"{max(m.loss for m in group):.3f}",
            "Mean loss": f"{np.mean([m.loss for m in group]):.3f}",
        }

    def loss(m):
        return f"{m.loss:.3f} ± {m.error:.3f}" if len(m.losses) > 1 else f"{m.loss:.3f}"

    print_table("Honest columns", summary(results, figures))
    print_table(
        "Honest columns that fail, with the standard error of the loss",
        [
            line(m, Loss=loss(m), Refused=f"{m.share('wrong'):.0%}", Seen=m.why)
            for m in results
            if m.wrong
        ],
    )
    print_table(
        "Honest columns that stop the run and name --keep",
        [line(m, Stopped=f"{m.share('stopped'):.0%}") for m in results if m.share("stopped")],
    )


def report_traps(results):
    def figures(group):
        caught, wrong = np.mean([(m.share("right"), m.wrong) for m in group], axis=0)
        return {
            "Caught": f"{caught:.1%}",
            "Harmless": f"{abs(1 - caught - wrong):.1%}",
            "Either": f"{1 - wrong:.1%}",
            "Kinds under 95%": sum(m.wrong > m.guess.allowed for m in group),
            "Target": met(group),
        }

    print_table("Traps", summary(results, figures))
    print_table(
        "Traps that fail",
        [
            line(m, **{"Caught or harmless": f"{1 - m.wrong:.0%}"})
            | {"Seen": m.why or f"costs {m.loss:.3f} ± {m.error:.3f} when uncaught"}
            for m in results
            if m.wrong > m.guess.allowed
        ],
    )


def report_others(results):
    def figures(group):
        return {
            "Error rate": f"{np.mean([m.wrong for m in group]):.1%}",
            "Allowed": f"{group[0].guess.allowed:.0%}",
            "Kinds that fail": sum(m.wrong > m.guess.allowed for m in group),
            "Target": met(group),
        }

    print_table("People, outcome labels and new cohorts", summary(results, figures, total=False))
    print_table(
        "People, outcome labels and new cohorts that fail",
        [line(m, Wrong=f"{m.wrong:.0%}", Seen=m.why) for m in results if m.wrong > m.guess.allowed],
    )


REPORTS = {"honest": report_honest, "traps": report_traps, "others": report_others}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, nargs="+", default=list(SEEDS))
    parser.add_argument("--seeds", type=int, nargs="+", help="one number, or one for each size")
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="only kinds with this text in PART/GUESS/KIND, such as traps/codes; repeatable",
    )
    arguments = parser.parse_args()
    seeds = arguments.seeds or [SEEDS.get(rows, SEEDS[500]) for rows in arguments.rows]
    if len(seeds) not in (1, len(arguments.rows)) or min(seeds) < 1:
        parser.error("--seeds takes one positive number, or one for each of --rows")
    sizes = list(zip(arguments.rows, seeds * len(arguments.rows), strict=False))
    texts = [text.casefold() for text in arguments.only or [""]]
    chosen = [
        (guess, kind)
        for guess in GUESSES
        for kind in guess.kinds
        if any(text in f"{guess.part}/{guess.name}/{kind}".casefold() for text in texts)
    ]
    if not chosen:
        parser.error("--only matches no part, guess or kind")
    warnings.simplefilter("ignore")
    for part, report in REPORTS.items():
        report([measure(g, kind, *size) for g, kind in chosen if g.part == part for size in sizes])


if __name__ == "__main__":
    main()
