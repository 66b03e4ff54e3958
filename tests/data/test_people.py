"""One person stays on one side of the split, and no name or record number is a feature."""

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.data.split import split
from tests.data.tables import findings, load, patients

PEOPLE, VISITS = 120, 4
RANDOM = np.random.default_rng(4)
PERSON = np.arange(PEOPLE).repeat(VISITS)
VISIT = np.tile(np.arange(VISITS), PEOPLE)
WORDS = np.array(["".join(RANDOM.choice(list("abdegiklmnorstu"), 7)).title() for _ in range(999)])
PLACES = "Austin,Boston,Charlotte,Cleveland,Dallas,Denver,Houston,Jackson,Lincoln,Madison,Orlando"
JOBS = "Baker,Cook,Nurse,Driver,Teacher,Clerk,Farmer,Miner,Pilot,Welder,Dentist"


def visits(person=PERSON, **extra):
    """The outcome is a coin toss for each person."""
    random = np.random.default_rng(0)
    own = random.normal(100, 15, (person.max() + 1, 4))[person]
    table = pd.DataFrame((own + random.normal(0, 2, own.shape)).round(1)).add_prefix("lab")
    return table.assign(**extra, ill=(random.random(person.max() + 1) < 0.5)[person])


def crossings(cohort, person=PERSON):
    train, test = (set(person[side.features.index - 1]) for side in split(cohort, seed=0))
    return len(train & test)


MARKS = {
    "Patient Name": WORDS[PERSON],
    "Ασθενής": WORDS[PERSON],
    "member_id": PERSON * 7 + 3,
    "PatientenID": PERSON + 500,
    "x": PERSON + 1,
    "y": RANDOM.permutation(PEOPLE)[PERSON],
    "Akte": RANDOM.integers(10**6, 10**7, PEOPLE)[PERSON],
    "code": [f"AB{person:03}" for person in PERSON],
    "file": [f"rec_S{person:03}_{visit}.wav" for person, visit in zip(PERSON, VISIT, strict=True)],
    "scan": [f"v{visit}-{person}" for person, visit in zip(PERSON, VISIT, strict=True)],
    "tube": [f"{person + 100}{'abcd'[visit]}" for person, visit in zip(PERSON, VISIT, strict=True)],
    "hasta": RANDOM.permutation(2000)[PERSON],
    "key": (PERSON + 1001) * 100 + VISIT + 1,
    "sid": PERSON + 1 + (VISIT + 1) / 10,
    "MRN": [f"{p + 14859:0{9 * (v % 2)}}" for p, v in zip(PERSON, VISIT, strict=True)],
    "image": [f"sub-{p:03}_ses-{v}_run-1_T1w.nii" for p, v in zip(PERSON, VISIT, strict=True)],
}


@pytest.mark.parametrize("name", MARKS)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_person_stays_on_one_side_under_any_heading(name, shuffled):
    order = RANDOM.permutation(len(PERSON)) if shuffled else np.arange(len(PERSON))
    cohort = load(visits(**{name: MARKS[name]}).iloc[order].reset_index(drop=True))
    assert list(cohort.left_out) == [name]
    assert crossings(cohort, PERSON[order]) == 0
    assert findings(cohort, "repeats")[0].columns == (name,)
    assert not findings(cohort, "twins")


def test_a_trait_that_links_a_persons_rows_groups_them_and_stays_a_feature():
    cohort = load(visits(first_age=RANDOM.normal(50, 9, PEOPLE).round(2)[PERSON]))
    assert (cohort.left_out, crossings(cohort)) == ({}, 0)
    assert findings(cohort, "repeats")[0].columns == ("first_age",)


def test_a_number_marks_people_of_whom_few_came_again():
    person = PERSON[(VISIT == 0) | (PERSON % 3 == 0)]
    cohort = load(visits(person, q=np.random.default_rng(0).permutation(5000)[person]))
    assert (cohort.left_out, crossings(cohort, person)) == ({"q": "identifier"}, 0)


def test_hours_that_start_again_with_each_person_are_a_feature():
    person = np.arange(30).repeat(40)
    assert "hour" in load(visits(person, id=person, hour=np.arange(1200) % 40 + 1)).features


def test_a_variable_label_tells_as_much_as_a_heading(tmp_path):
    import pyreadstat

    table = patients(600, v1=RANDOM.choice(WORDS[:9], 600), v2=RANDOM.integers(1, 900, 600))
    labels = {"v1": "Patient surname", "v2": "Medical record number"}
    pyreadstat.write_sav(table, path := tmp_path / "t.sav", column_labels=labels)
    assert load(path).left_out == {"v1": "name", "v2": "identifier"}


def test_a_few_people_with_many_rows_are_no_lookup_code():
    person = np.arange(24).repeat(30)
    cohort = load(visits(person, animal_id=person + 11))
    assert (cohort.left_out, crossings(cohort, person)) == ({"animal_id": "identifier"}, 0)


def test_a_given_name_and_a_surname_are_one_person():
    cohort = load(visits(fname=WORDS[PERSON % 8], lname=WORDS[PERSON // 8]))
    assert len(set(cohort.groups)) == PEOPLE


def test_a_placeholder_is_no_person_and_hides_none():
    cohort = load(visits(MRN=np.where(PERSON < 30, "unknown", WORDS[PERSON])))
    assert len(set(cohort.groups)) == 30 * VISITS + PEOPLE - 30


def test_people_are_found_beside_an_id_for_visits_and_in_a_dropped_column():
    table = visits(visit=np.arange(len(PERSON)), who=WORDS[PERSON])
    for cohort in (load(table, id="visit"), load(table, drop="who")):
        assert len(set(cohort.groups)) == PEOPLE


def test_the_dictionary_overrides_the_guess():
    table = visits(who=WORDS[PERSON]).drop(columns=["lab2", "lab3"])  # too few to show twins
    for use, marks in (("ignore", False), ("no", True), ("yes", False)):
        cohort = load(table, dictionary=pd.DataFrame({"column": ["who"], "use": [use]}))
        assert (len(set(cohort.groups)) == PEOPLE, "who" in cohort.features) == (
            marks,
            use == "yes",
        )


@pytest.mark.parametrize("options", [{}, {"id": "patient_no"}])
def test_shared_text_dates_and_empty_rows_chain_no_people(options):
    problems = np.array([f"sprain of the {word}, under review" for word in WORDS[:80]])
    days = pd.date_range("2150", periods=90).strftime("%Y-%m-%d %H:%M:%S")
    shared = {f"problem{n}": RANDOM.choice(problems, PEOPLE)[PERSON] for n in range(3)}
    table = visits(patient_no=PERSON, admitted=RANDOM.choice(days, len(PERSON)), **shared)
    table.loc[VISIT == 1, ["lab0", "lab1", "lab2", "lab3"]] = np.nan
    cohort = load(table, **options)
    assert cohort.groups.tolist() == PERSON.tolist()
    assert cohort.left_out["admitted"] == "date"


def test_an_id_that_repeats_settles_who_is_who():
    cohort = load(visits(half=np.arange(len(PERSON)) // 2, who=WORDS[PERSON]), id="half")
    assert len(set(cohort.groups)) == 2 * PEOPLE


def test_a_person_with_very_many_rows_is_one_person():
    person = np.append(np.zeros(15, int), np.arange(1, 100))
    assert load(visits(person, subject_id=person + 2000)).groups.tolist() == person.tolist()


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    table = visits(patient_id=PERSON + 1).set_index(["patient_id", VISIT])
    table.rename_axis(["patient_id", "visit"]).to_excel(path := tmp_path / "t.xlsx")
    for options in ({}, {"id": "patient_id"}):
        assert load(path, **options).groups.tolist() == PERSON.tolist()


def test_a_surname_that_many_share_groups_no_one():
    cohort = load(patients(600, child_last_name=RANDOM.choice(WORDS[:15], 600)))
    assert (cohort.left_out, len(set(cohort.groups))) == ({"child_last_name": "name"}, 600)


def test_a_coin_toss_scores_as_one_with_or_without_a_column_for_people(tmp_path):
    named = ruledx.run(visits(who=WORDS[PERSON]), target="ill", out=tmp_path / "a")
    assert named.metrics["models"]["lightgbm"]["auc"] < 0.75
    assert named.record["doubts"] == []
    bare = ruledx.run(visits(), target="ill", out=tmp_path / "b")
    assert bare.metrics["models"]["lightgbm"]["auc"] < 0.75
    assert "twin" in str(bare.record["findings"])
    assert crossings(load(visits())) <= 3


def test_twins_across_two_files_are_named_beside_the_score(tmp_path):
    run = ruledx.run(visits()[VISIT > 0], test=visits()[VISIT == 0], target="ill", out=tmp_path)
    assert "twin" in run.record["doubts"][0]


def test_correlated_measurements_are_no_twins():
    random = np.random.default_rng(0)
    size = random.normal(size=(600, 1))
    table = pd.DataFrame(size + 0.2 * random.normal(size=(600, 6))).add_prefix("x")
    cohort = load(table.assign(ill=size[:, 0] + random.normal(size=600) > 0))
    assert (len(set(cohort.groups)), findings(cohort, "twins")) == (600, [])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *(
            (name, RANDOM.choice(WORDS[:9], 600))
            for name in ("lname", "Patient Name (Last)", "Nom")
        ),
        ("PATLAST", RANDOM.choice(WORDS[:9], 600)),
        ("Επώνυμο", RANDOM.choice(WORDS[:150], 600)),
        *(
            (name, RANDOM.permutation(90_000)[:600] + 2_400_000)
            for name in ("MR No", "MR#", "UHID", "Fallnummer", "x")
        ),
        ("Reg No", RANDOM.permutation(50_000)[:600]),
        ("x", RANDOM.permutation(3000)[:600] + 1000),
        ("x", RANDOM.integers(10**4, 4 * 10**8, 600)),
        ("x", RANDOM.integers(1, 900_000, 600)),
    ],
)
def test_names_and_record_numbers_are_no_features(name, cells):
    table = patients(600, **{name: cells})
    assert list(load(table).left_out) == [name]
    with pytest.warns(ruledx.DataWarning, match="Left out"):
        fitted = ruledx.RuleClassifier().fit(table.drop(columns="ill"), table.ill)
    assert name not in fitted.rules_.schema.names


def test_measurements_that_look_like_numbers_of_people_are_kept():
    years = np.sort(RANDOM.integers(1, 19, 600))
    table = patients(
        600,
        years=years,
        height=(75 + 6 * years + RANDOM.normal(0, 3, 600)).round(),
        weight=(8 + 3 * years + RANDOM.normal(0, 2, 600)).round(),
        brain_volume=RANDOM.normal(1.4e6, 1.2e5, 600).round(),
        job=RANDOM.choice(JOBS.split(","), 600),
        city=RANDOM.choice(PLACES.split(","), 600),
        FeNO=RANDOM.lognormal(3.2, 0.6, 600).round(),
    )
    assert load(table).left_out == {}


def test_lookup_codes_and_diagnoses_are_categories_that_rules_find():
    random = np.random.default_rng(0)
    icd = [
        f"{letter}{number}.{digit}"
        for letter in "IK"
        for number in range(10, 25)
        for digit in range(9)
    ]
    table = pd.DataFrame(
        {
            "discharge_type_id": random.integers(1, 27, 5000),
            "x": random.choice(icd, 5000),
            "y": np.resize(["250.01", "V57", "428", "486", "599", "410"], 5000),
            "diag_1": random.choice([250.01, 401.9, 428, 486, 38.9, 599], 5000),
        }
    )
    risk = 0.1 + 0.5 * table.discharge_type_id.isin([3, 11, 22])
    rules = ruledx.mine(table.assign(ill=random.random(5000) < risk), target="ill")
    assert [column.kind for column in rules.schema.columns] == ["category"] * 4
    assert "discharge_type_id in {11, 22, 3}" in [rule.when for rule in rules]


def test_the_type_category_keeps_a_column_but_no_name():
    table = patients(600, clinic_id=np.arange(600) % 100, surname=RANDOM.choice(WORDS[:9], 600))
    assert list(load(table).left_out) == ["clinic_id", "surname"]
    types = pd.DataFrame({"column": ["clinic_id", "surname"], "type": "category"})
    assert list(load(table, dictionary=types).left_out) == ["surname"]


def test_a_run_lists_the_columns_before_it_sends_them(tmp_path):
    table = patients(200, MRN=RANDOM.permutation(9000)[:200], copy=np.arange(200) % 3 == 0)
    with pytest.warns(ruledx.DataWarning) as warned:

        def model(request):
            assert "age, bmi, platelets, smoker and pain." in str([w.message for w in warned])
            assert "MRN" not in request.text
            assert "copy" not in request.text
            return '{"outcome": "1"}'

        run = ruledx.run(table, target="ill", agent=ruledx.Agent(model), limit=2, out=tmp_path)
    assert run.results.verdict.all()
