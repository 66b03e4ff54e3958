"""Tables whose rows must stay together, and tables whose rows must stay apart.

Each entry is a `Study`. Its recipes are drawn once for each person, or once for each row.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from draw import (
    OUTCOME,
    Patients,
    counter,
    dates,
    labels,
    normal,
    one_of,
    patients,
    recorded,
    shuffled,
    skewed,
    uniform,
    unrelated,
    written,
)
from vocabulary import CITIES, DIAGNOSES, ICD_CODES, full_name, given_name, note, surname

# Each measurement has a mean, a standard deviation and a number of decimals.
MEASUREMENTS = {
    "weight": (78, 14, 1),
    "systolic": (132, 18, 0),
    "glucose": (6.2, 1.1, 1),
    "hemoglobin": (13.4, 1.6, 1),
    "creatinine": (88, 17, 0),
    "cholesterol": (5.2, 1.0, 2),
}


@dataclass(frozen=True)
class Study:
    per_person: dict = field(default_factory=dict)
    per_row: dict = field(default_factory=dict)
    visits: tuple = (1,)  # The people take these numbers of rows in turn.
    drift: float = 0.5  # This is the spread within a person, relative to that between people.
    empty: float = 0  # This share of the rows has no measurement.
    flags: bool = False  # Each measurement is replaced by whether it is high.
    shuffle: bool = False

    def draw(self, rng, rows):
        """Return the table and each row's person. A cell may ask for the {visit} number."""
        person = np.repeat(np.arange(rows), np.resize(self.visits, rows))[:rows]
        people = patients(rng, person[-1] + 1)
        each_row = Patients(rng, people.ill[person], people.severity[person])
        table = pd.DataFrame(
            {name: recipe(people)[person] for name, recipe in self.per_person.items()}
            | {name: recipe(each_row) for name, recipe in self.per_row.items()},
            index=range(rows),
        )
        visit = np.arange(rows) - np.searchsorted(person, person) + 1
        for name in self.per_person:
            if "{visit" in str(table.at[0, name]):
                table[name] = [c.format(visit=v) for c, v in zip(table[name], visit, strict=True)]
        for name, (mean, sd, digits) in MEASUREMENTS.items():
            level = people.redrawn(0.3).severity[person] + self.drift * each_row.noise()
            readings = (mean + sd * level / np.hypot(1, self.drift)).round(digits)
            table[f"high_{name}" if self.flags else name] = level > 0 if self.flags else readings
        if self.empty:
            table.loc[each_row.some(self.empty), list(MEASUREMENTS)] = np.nan
        table[OUTCOME] = each_row.ill.astype(int)
        order = rng.permutation(rows) if self.shuffle else np.arange(rows)
        return table.iloc[order].reset_index(drop=True), person[order]


def repeated(per_person, per_row=None, visits=(2, 3, 1, 4), **others):
    return Study(per_person, per_row or {}, visits, **others)


NUMBER = counter(0)
RECORD = uniform(10**6, 10**7)
CODE = written("P{:04}", NUMBER)
AGE = normal(62, 13)
SEX = unrelated(labels("F; M", [1, 1]))
DAY = unrelated(dates("%Y-%m-%d", days=365))
FAR_DAY = unrelated(dates("%Y-%m-%d", "2110-01-01", 3000))
WARD = shuffled(f"Ward {n}" for n in range(1, 13))
DIAGNOSIS = written("{}, {}", labels(DIAGNOSES), one_of(ICD_CODES))

TOGETHER = {
    "patient_id": repeated({"patient_id": NUMBER}),
    "MRN, in shuffled rows": repeated({"MRN": RECORD}, shuffle=True),
    "subject, as text": repeated({"subject": CODE}),
    "a number under eid": repeated({"eid": RECORD}),
    "a number under Paciente": repeated({"Paciente": NUMBER}),
    "a number under v1, in shuffled rows": repeated({"v1": NUMBER}, shuffle=True),
    "an id beside an encounter id": repeated({"patient_nbr": RECORD}, {"encounter_id": NUMBER}),
    "an id, with visits that are little alike": repeated({"pid": NUMBER}, drift=2),
    "an id, in a table of flags": repeated({"participant": CODE}, flags=True),
    "an id that few people repeat": repeated({"record": RECORD}, visits=(1, 1, 1, 1, 1, 2)),
    "an id with one frequent patient": repeated({"id": NUMBER}, visits=(15, *[1, 2] * 2500)),
    "two eyes": repeated({"case": NUMBER}, visits=(2,), drift=0.3),
    "part of a label, rec_S03_1": repeated({"name": written("rec_S{:02}_{{visit}}", NUMBER)}),
    "part of a file name": repeated({"image": written("{}-v{{visit}}.png", RECORD)}),
    "part of a number, 100101": repeated({"sample_id": written("1{:04}{{visit:02}}", NUMBER)}),
    "a full name": repeated({"patient": full_name}, shuffle=True),
    "a given name and a surname": repeated({"first_name": given_name, "last_name": surname}),
    "a date of birth": repeated({"dob": unrelated(dates("%d/%m/%Y", "1935-01-01", 20_000))}),
    "no column, but baseline values": repeated({"age": AGE, "height": normal(170, 9, 1)}),
    "no column, and close readings": repeated({}, drift=0.05, shuffle=True),
    "no column, and exact copies": repeated({}, drift=0, shuffle=True),
}

APART = {
    "measurements alone": Study(),
    "a distinct id": Study({"patient_id": NUMBER, "age": AGE, "sex": SEX}),
    "shared diagnosis text": Study({"diagnosis": DIAGNOSIS}),
    "shared notes": Study({"notes": note}),
    "shared admission dates": Study({"admission_date": DAY}),
    "shared dates after 2100": Study({"admittime": FAR_DAY}),
    "shared surnames": Study({"surname": surname}),
    "shared surnames beside an id": Study({"patient_id": NUMBER, "surname": surname}),
    "shared given names beside an id": Study({"MRN": RECORD, "first_name": given_name}),
    "shared wards": Study({"ward": WARD}),
    "shared ward_id": Study({"ward_id": uniform(1, 25)}),
    "shared bed numbers": Study({"bed_no": uniform(1, 41)}),
    "shared cities": Study({"city": labels(CITIES)}),
    "shared ICD codes": Study({"icd10": shuffled(ICD_CODES)}),
    "a site inside each id": Study({"subject": written("S{:02}-{:04}", uniform(1, 16), NUMBER)}),
    "a year inside each id": Study({"case_no": written("{}/{:04}", uniform(2010, 2024), NUMBER)}),
    "an id that is often blank": Study({"nhs_number": recorded(0.7, 0.7, RECORD)}),
    "a rounded laboratory value": Study({"platelets": skewed(240_000, 0.3, -3)}),
    "a fifth of the rows empty": Study(empty=0.2),
    "empty rows beside an id": Study({"patient_id": NUMBER}, empty=0.2),
    "a few flags": Study({"sex": SEX}, flags=True),
    "visits with shared diagnosis text": repeated({"patient_id": NUMBER}, {"dx": DIAGNOSIS}),
    "visits with shared dates": repeated({"subject_id": RECORD}, {"admittime": FAR_DAY}),
    "visits with shared surnames": repeated({"patient_id": NUMBER, "surname": surname}),
    "visits with shared doctors": repeated({"patient_id": NUMBER}, {"doctor_id": uniform(1, 60)}),
    "visits with empty rows": repeated({"patient_id": NUMBER}, empty=0.2),
}
