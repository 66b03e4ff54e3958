"""One trial gives ruledx one simulated table, and says what became of it."""

import json
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from draw import OUTCOME, heading, patients, table
from scipy.stats import rankdata

import ruledx
from ruledx.data.checks.shift import compare_patients
from ruledx.data.load import TableOptions, load_cohort, load_patients
from ruledx.data.split import split

FRESH_PATIENTS = 2000
FEW_PEOPLE = 5
FEW_ROWS = 0.05
# A DataWarning has no kind, so a warning about a leak is known by its words.
LEAK_WORDS = re.compile(r"outcome away|away the outcome|leak", re.IGNORECASE)


@dataclass(frozen=True)
class Trial:
    """The result is right, harmless, wrong or stopped; or scored, if the loss of AUC decides."""

    result: str
    why: str = ""
    loss: float = np.nan


def refusal(error, result="wrong"):
    return Trial(result, f"refused: {str(error).splitlines()[0][:90]}")


def names(message, word):
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", str(message)))


def stop_for(word, error):
    """An error catches a trap only if it names the column, the label or the remedy."""
    return Trial("right") if names(error, word) else refusal(error)


def mine(train, **options):
    return ruledx.mine(train, target=OUTCOME, **options)


def read(new, rules):
    return load_patients(new.drop(columns=OUTCOME), rules.schema, TableOptions())


def auc(rules, test):
    ranks, ill = rankdata(rules.risk(read(test, rules).features)), test[OUTCOME].to_numpy() == 1
    return (ranks[ill].mean() - (ill.sum() + 1) / 2) / (~ill).sum()


def overruled(train, columns):
    types = ["number" if train[name].dtype.kind in "if" else "category" for name in columns]
    dictionary = pd.DataFrame({"column": columns, "type": types, "missing": "none"})
    return mine(train, keep=columns, dictionary=dictionary)


def shown_and_true(name, recipe, people):
    """The two tables differ only for a blood pressure, which is truly two columns."""
    if not isinstance(recipe, tuple):
        return (table(people, {name: recipe(people)}),) * 2
    true = table(people, {"systolic": recipe[0](people), "diastolic": recipe[1](people)})
    pairs = true["systolic"].astype(str) + "/" + true["diastolic"].astype(str)
    return pd.concat([pairs.rename(name), true.iloc[:, 2:]], axis=1), true


def honest_column(kind, recipe, rng, rows):
    name = heading(kind)
    train, true_train = shown_and_true(name, recipe, patients(rng, rows))
    test, true_test = shown_and_true(name, recipe, patients(rng, FRESH_PATIENTS))
    try:
        rules = mine(train)
        by_default = auc(rules, test)
    except ruledx.RuledxError as error:
        return refusal(error, "stopped" if "--keep" in str(error) else "wrong")
    columns = ["systolic", "diastolic"] if isinstance(recipe, tuple) else [name]
    loss = auc(overruled(true_train, columns), true_test) - by_default
    used = any(each.startswith(name) for each in rules.schema.names)
    return Trial("scored", "" if used else "left out", loss)


def missing_code(kind, entry, rng, rows):
    name, (recipe, codes, share) = heading(kind), entry

    def coded_and_clean(people):
        clean, lost = table(people, {name: recipe(people)}), people.some(share)
        coded = clean[name].mask(lost, rng.choice(codes, len(people)))
        return clean.assign(**{name: coded}), clean.assign(**{name: clean[name].mask(lost)})

    train, clean_train = coded_and_clean(patients(rng, rows))
    test, clean_test = coded_and_clean(patients(rng, FRESH_PATIENTS))
    try:
        rules = mine(train)
        features = read(test, rules).features
    except ruledx.RuledxError as error:
        return stop_for(name, error)
    if name in features and features[name].isna().to_numpy()[clean_test[name].isna()].all():
        return Trial("right")
    return Trial("scored", loss=auc(mine(clean_train), clean_test) - auc(rules, test))


def saves_rare_text(rules, cells):
    with TemporaryDirectory() as folder:
        rules.save(path := Path(folder) / "rules.json")
        saved = json.dumps(json.loads(path.read_text("utf-8")), ensure_ascii=False).casefold()
    counts = cells.dropna().astype(str).str.casefold().value_counts()
    # A number or a short word counts only as a whole string, since it may occur by chance.
    return any(
        (text if len(text) > 8 and not text.isdigit() else f'"{text}"') in saved
        for text in counts.index[counts < FEW_PEOPLE]
        if len(text) > 2
    )


def private_column(kind, recipe, rng, rows, may_earn_rule=False):
    name, people = heading(kind), patients(rng, rows)
    train = table(people, {name: recipe(people)})
    try:
        rules = mine(train)
    except ruledx.RuledxError as error:
        return stop_for(name, error)
    if name not in rules.schema.names:
        return Trial("right")
    if saves_rare_text(rules, train[name]):
        return Trial("wrong", "rare text is in the rules file")
    if not may_earn_rule and any(name in rule.columns for rule in rules):
        return Trial("wrong", "earns a rule")
    return Trial("harmless")


def one_off_cells(kind, recipe, rng, rows):
    return private_column(kind, recipe, rng, rows, may_earn_rule=True)


def leak(kind, recipe, rng, rows):
    name, people = heading(kind), patients(rng, rows)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ruledx.DataWarning)
        try:
            rules = mine(table(people, {name: recipe(people)}))
        except ruledx.RuledxError as error:
            return stop_for(name, error)
    named = any(names(w.message, name) and LEAK_WORDS.search(str(w.message)) for w in caught)
    if named or name not in rules.schema.names:
        return Trial("right")
    return Trial("wrong", "used, with no warning of a leak")


def repeated_people(kind, study, rng, rows):
    visits, person = study.draw(rng, rows)
    try:
        cohort = load_cohort(visits, TableOptions(target=OUTCOME))
        sides = split(cohort, seed=int(rng.integers(1000)))
    except ruledx.RuledxError as error:
        return stop_for("--id", error)
    if pd.Series(cohort.groups).groupby(person).nunique().max() == 1:
        return Trial("right")
    train, test = (set(person[cohort.features.index.get_indexer(s.features.index)]) for s in sides)
    if len(train & test) < FEW_ROWS * len(test):
        return Trial("harmless")
    return Trial("wrong", "test people have rows in training")


def distinct_people(kind, study, rng, rows):
    visits, person = study.draw(rng, rows)
    try:
        groups = load_cohort(visits, TableOptions(target=OUTCOME)).groups
    except ruledx.RuledxError as error:
        return refusal(error)
    found, true = len(set(groups)), len(set(person))
    if found < (1 - FEW_ROWS) * true:
        return Trial("wrong", f"{true} people became {found}")
    return Trial("right")


def labelled_rows(entry, rng, rows, share):
    """Return the number of rows that were used, and the number that have the label in question."""
    (well, ill, label, options), people = entry, patients(rng, rows)
    marked = people.some(share)
    outcome = np.where(marked, label, np.where(people.ill, ill, well))
    labelled = table(people, {}).assign(**{OUTCOME: outcome})
    return len(load_cohort(labelled, TableOptions(target=OUTCOME, **options)).truth), marked.sum()


def result_label(kind, entry, rng, rows):
    try:
        used, _ = labelled_rows(entry, rng, rows, rng.uniform(0.05, 0.3))
    except ruledx.RuledxError as error:
        return refusal(error)
    return Trial("right") if used == rows else Trial("wrong", "rows were left out")


def no_result_label(kind, entry, rng, rows):
    try:
        used, marked = labelled_rows(entry, rng, rows, rng.uniform(0.02, 0.15))
    except ruledx.RuledxError as error:
        return stop_for(entry[2], error)
    return Trial("right") if used == rows - marked else Trial("wrong", f"{used} rows were used")


def is_stopped(kind, recipes, rng, rows):
    name, cohorts = heading(kind), (patients(rng, rows), patients(rng, rows))
    train, new = (table(p, {name: recipe(p)}) for p, recipe in zip(cohorts, recipes, strict=True))
    rules = mine(train)
    try:
        compare_patients(read(new, rules), rules.schema.names, ())
    except ruledx.RuledxError:
        return True
    return False


def sicker_cohort(*arguments):
    return Trial("wrong", "stopped") if is_stopped(*arguments) else Trial("right")


def other_unit(*arguments):
    return Trial("right") if is_stopped(*arguments) else Trial("wrong", "not stopped")
