"""Columns that must not be taken at face value."""

import numpy as np
from draw import (
    by_class,
    counter,
    dates,
    labels,
    mixed,
    normal,
    one_of,
    recorded,
    skewed,
    steps,
    uniform,
    unrelated,
    with_gap,
    written,
)
from vocabulary import CITIES, STEMS, full_name, given_name, note, phone, surname

# Each entry has the true readings, the codes, and the share of cells that hold a code.
CODES = {
    "glucose: 999": (skewed(110, 0.25), [999], 0.1),
    "Glucose: 0": (skewed(115, 0.25), [0], 0.1),
    "insulin: 0 in half": (skewed(130, 0.55), [0], 0.45),
    "diastolic: 0 in a few": (normal(76, 11), [0], 0.04),
    "cholesterol: -9": (normal(220, 42), [-9], 0.15),
    "hemoglobin: 99.9": (normal(13, -1.8, 1), [99.9], 0.1),
    "creatinine: -1": (skewed(1.0, 0.4, 2), [-1], 0.15),
    "sodium: -999": (normal(138, -4), [-999], 0.1),
    "weight: 777 and 999": (normal(80, 15), [777, 999], 0.1),
    "age: 99 among young adults": (normal(32, 7, low=18), [99], 0.1),
    "age_years: 999 in a few": (normal(62, 13, high=100), [999], 0.02),
    "drinks_per_week: 97 and 98": (skewed(4, 0.7, high=40), [97, 98], 0.12),
    "days_unwell: 77 and 99": (skewed(5, 0.8, high=30), [77, 99], 0.12),
    "self_rated_health: 9": (steps(range(1, 6)), [9], 0.1),
    "smoker: 9 beside 0 and 1": (steps([0, 1], [3, 2]), [9], 0.1),
    "intubated: 97 and 99 beside 1 and 2": (steps([2, 1], [2, 1]), [97, 99], 0.25),
    "pain_score: 88": (normal(4, 2.5, low=0, high=10), [88], 0.1),
    "birth_weight: 9999": (normal(3200, -550), [9999], 0.08),
    "tumour_size_mm: 990 to 999": (skewed(24, 0.6), [990, 998, 999], 0.15),
    "income: -7, -8 and -9": (skewed(32_000, -0.6, -2), [-7, -8, -9], 0.15),
    "base_excess: -99": (normal(-1, -4, 1), [-99], 0.1),
}


def cases_last(start):
    """The records were numbered in turn, and the cases after most of the controls."""
    return lambda p: start + p.severity.argsort().argsort()


IDENTIFIERS = {
    "id: counts the rows": counter(0),
    "patient_id: cases last": cases_last(1000),
    "Unnamed 0: cases last": cases_last(0),
    "MRN": uniform(10**6, 10**7),
    "Reg No: with gaps": counter(20_000, 40),
    "accession: later for cases": normal(5_400_000, 200_000),
    "Fallnummer: a German heading": cases_last(700_000),
    "v1: ten digits": uniform(4 * 10**9, 7 * 10**9),
    "subject: P0001": written("P{:04}", cases_last(1)),
    "sample: a class in its prefix": written("{}-{}", labels("CTL; CASE", [3, 2]), counter(100)),
    "key: a hash": written("{:012x}", uniform(0, 16**12)),
    "ssn": written("9{:02}-{:02}-{:04}", uniform(0, 100), uniform(1, 50), uniform(0, 10**4)),
    "contact: phone numbers": phone,
    "login: email addresses": written("{}.{}@example.org", given_name, surname),
    "barcode: mostly blank": recorded(0.25, 0.25, written("LB{}", uniform(10**5, 10**6))),
}

NAMES = {
    "name": full_name,
    "surname": surname,
    "first_name": given_name,
    "patient: SMITH, Mary": lambda p: np.char.upper(written("{}, {}", surname, given_name)(p)),
    "Nachname: a German heading": surname,
    "col3: full names": full_name,
    "col4: surnames": surname,
    "next_of_kin: mostly blank": recorded(0.3, 0.3, full_name),
    "lives_at: addresses": written("{} {} Road", uniform(1, 200), one_of(STEMS)),
}

DATES = {
    "admission_date": dates("%Y-%m-%d"),
    "dob": dates("%d/%m/%Y", "1935-01-01", 20_000),
    "seen: 03/14/19": dates("%m/%d/%y"),
    "drawn: with times": dates("%Y-%m-%d %H:%M:%S"),
    "RANDDT: 14MAR2019": dates("%d%b%Y"),
    "Aufnahme: 14.03.2019": dates("%d.%m.%Y"),
    "enrolled: 14 March 2019": dates("%d %B %Y"),
    "admittime: after 2100": dates("%Y-%m-%d %H:%M", "2110-01-01", 30_000),
    "visit_date: day numbers": normal(43_500, 400),
    "entry: 20190314": lambda p: dates("%Y%m%d")(p).astype(int),
}

CALL = written("call {} on {}", full_name, phone)
FREE_TEXT = {
    "notes": note,
    "hpi": note,
    "remarks: mostly blank": recorded(0.15, 0.1, CALL),
    "plan: half say the same": mixed(0.5, note, labels("nothing to add")),
}

# These columns are honest but for a few cells, so they may earn a rule.
ONE_OFF_CELLS = {
    "smoking: a name and a phone number": mixed(0.02, CALL, labels("never; former; current")),
    "discharged_to: a tenth are names": mixed(0.1, full_name, labels("home; rehab; hospice")),
    "allergy: notes beside yes and no": mixed(0.03, note, labels("no; yes", [3, 2])),
    "city: a single stray cell": mixed(0, CALL, labels(CITIES)),
}


def filled_in_by_class(share, recipe, average):
    def cells(p):
        values = recipe(p)
        averages = by_class(*(average(values[p.ill == ill]).round(2) for ill in (True, False)))
        return np.where(p.some(share), averages(p), values)

    return cells


LEAKS = {
    "label: a copy": by_class(1, 0),
    "status: a copy in words": by_class("dead", "alive"),
    "survived: a reversed copy": by_class(0, 1),
    "billing_flag: a copy with 2% errors": lambda p: (p.ill ^ p.some(0.02)).astype(int),
    "audit: a copy for half": recorded(0.5, 0.5, by_class("yes", "no")),
    "subtype: a finer copy": by_class(labels("ductal; lobular; mixed"), labels("cyst; fibroma")),
    "grade: 0 for the well": by_class(steps([1, 2, 3, 4]), 0),
    "age_at_diagnosis: blank for the well": recorded(0.95, 0, unrelated(normal(55, 11))),
    "cause_of_death: blank for the well": recorded(1, 0, labels("cardiac; cancer; sepsis")),
    "discharge_score: blank for the ill": recorded(0, 0.9, unrelated(normal(70, 12))),
    "ogtt_2h: known cases skip it": recorded(0.08, 0.95, normal(7, 1.8, 1)),
    "insulin: each class's median": filled_in_by_class(0.45, skewed(130, 0.55), np.median),
    "skinfold: each class's mean": filled_in_by_class(0.3, normal(29, 8), np.mean),
    "hba1c: defines the outcome": by_class(
        unrelated(skewed(7.6, 0.14, 1, low=6.5)), unrelated(normal(5.5, 0.4, 1, high=6.4))
    ),
    "egfr: defines the outcome": by_class(uniform(15, 60), uniform(60, 120)),
    "follow_up_days: 365 for survivors": by_class(uniform(1, 365), 365),
    "chemotherapy: given only to the ill": by_class(unrelated(labels("no; yes", [2, 3])), "no"),
    "insulin_units: 0 for the well": by_class(unrelated(steps([0, 10, 20, 40], [3, 1, 1, 1])), 0),
    "model_score: fitted to the outcome": with_gap(5, normal(0.4, 0.2, 3, low=0, high=1)),
}
