"""New cohorts that only differ in their patients, and cohorts with another unit or coding.

Each entry has the column's recipe in training, and its recipe among the new patients.
"""

from draw import labels, mildest, normal, skewed, steps


def converted(recipe, factor, digits, offset=0):
    return recipe, lambda p: (recipe(p) * factor + offset).round(digits)


def reweighted(values, before, after):
    return steps(values, before), steps(values, after)


def recoded(before, after, shares):
    return steps(before, shares), steps(after, shares)


SICKER = {
    "crp: sepsis": (skewed(5, 1.1, 1), skewed(110, 0.7, 1)),
    "crp: a medical ward": (skewed(4, 1.1, 1), skewed(20, 1.2, 1)),
    "bnp: heart failure": (skewed(60, 1.0), skewed(650, 0.9)),
    "lactate: shock": (skewed(1.3, 0.4, 1), skewed(4.2, 0.55, 1)),
    "psa: a cancer clinic": (skewed(1.5, 0.9, 2), skewed(12, 1.2, 2)),
    "creatinine: a renal clinic": (skewed(0.9, 0.25, 2), skewed(2.6, 0.5, 2)),
    "creatinine: dialysis": (skewed(80, 0.25), skewed(700, 0.3)),
    "egfr: a renal clinic": (normal(85, -18, low=10), skewed(28, -0.45)),
    "urine_acr: nephropathy": (skewed(10, 1.1, 1), skewed(250, 1.3, 1)),
    "troponin: a coronary unit": (skewed(8, 0.9), skewed(400, 1.5)),
    "d_dimer: embolism": (skewed(350, 0.7), skewed(2400, 0.8)),
    "ferritin: inflammation": (skewed(110, 0.8), skewed(800, 0.9)),
    "bilirubin: cirrhosis": (skewed(0.7, 0.45, 1), skewed(3.5, 0.9, 1)),
    "alt: hepatitis": (skewed(24, 0.5), skewed(180, 0.9)),
    "glucose: ketoacidosis": (skewed(100, 0.2), skewed(450, 0.3)),
    "hba1c: a diabetes clinic": (normal(5.5, 0.5, 1), skewed(8.6, 0.2, 1)),
    "wbc: leukaemia": (skewed(7, 0.3, 1), skewed(35, 1.0, 1)),
    "platelets: chemotherapy": (normal(255, -60, low=20), skewed(70, -0.7)),
    "cd4: late HIV": (skewed(600, -0.4), skewed(110, -0.9)),
    "inr: warfarin": (skewed(1.0, 0.1, 1), skewed(2.5, 0.25, 1)),
    "ejection_fraction: heart failure": (normal(60, -6), normal(29, -7, low=10)),
    "length_of_stay: intensive care": (skewed(3, 0.7, low=1), skewed(12, 0.7, low=1)),
    "age: a nursing home": (normal(42, 13, low=18), normal(85, 6)),
    "age: older children": (skewed(4, 0.5), normal(14, 2)),
    "weight: bariatric surgery": (normal(76, 14), normal(135, 22)),
    "phq9: a psychiatric clinic": (skewed(3, 0.8, high=27), normal(17, 4, high=27)),
    "pack_years: a lung clinic": (mildest(0.6, 0, skewed(8, 0.6)), skewed(42, 0.4)),
    "nyha: a transplant list": reweighted([1, 2, 3, 4], [55, 33, 10, 2], [0, 8, 52, 40]),
    "ecog: a hospice": reweighted(range(5), [55, 33, 12, 0, 0], [0, 5, 25, 45, 25]),
    "stage: late cancer": reweighted(["I", "II", "III", "IV"], [5, 4, 1, 0], [0, 1, 4, 5]),
    "ventilated: intensive care": reweighted([0, 1], [9, 1], [2, 8]),
    "diabetes: a foot clinic": reweighted(["no", "yes"], [88, 12], [5, 95]),
    "sex: veterans": reweighted(["F", "M"], [6, 4], [1, 12]),
    "glucose: the same population": (skewed(100, 0.2), skewed(100, 0.2)),
}

OTHER_UNIT = {
    "glucose: mmol/L for mg/dL": converted(skewed(110, 0.25), 1 / 18, 1),
    "glucose: mg/dL for mmol/L": converted(skewed(6.1, 0.25, 1), 18, 0),
    "creatinine: µmol/L for mg/dL": converted(skewed(1.0, 0.35, 2), 88.4, 0),
    "bilirubin: µmol/L for mg/dL": converted(skewed(0.8, 0.55, 1), 17.1, 0),
    "cholesterol: mmol/L for mg/dL": converted(normal(205, 40), 1 / 38.7, 1),
    "calcium: mmol/L for mg/dL": converted(normal(9.4, 0.5, 1), 0.25, 2),
    "hemoglobin: g/L for g/dL": converted(normal(13, -1.7, 1), 10, 0),
    "hba1c: mmol/mol for percent": converted(skewed(6.5, 0.18, 1), 10.93, 0, -23.5),
    "weight: pounds for kilograms": converted(normal(78, 15, 1), 2.205, 0),
    "height: metres for centimetres": converted(normal(169, 9), 0.01, 2),
    "height: inches for centimetres": converted(normal(169, 9), 1 / 2.54, 0),
    "temperature: Fahrenheit for Celsius": converted(normal(37.2, 0.7, 1), 1.8, 1, 32),
    "pao2: kPa for mmHg": converted(normal(85, -15), 0.1333, 1),
    "hematocrit: a fraction for percent": converted(normal(40, -5), 0.01, 2),
    "platelets: per µL for per nL": converted(normal(250, -60, low=10), 1000, 0),
    "troponin: ng/L for ng/mL": converted(skewed(0.03, 1.2, 3), 1000, 0),
    "age: months for years": converted(normal(55, 14, low=18), 12, 0),
    "smoker: 1/2 for 0/1": recoded([0, 1], [1, 2], [7, 3]),
    "sex: 0/1 for 1/2": recoded([1, 2], [0, 1], [1, 1]),
    "sex: 1/2 for words": recoded(["female", "male"], [2, 1], [1, 1]),
    "sex: M for male": (labels("female; male", [1, 1]), labels("F; M", [1, 1])),
    "stage: 1 to 4 for I to IV": recoded(["I", "II", "III", "IV"], [1, 2, 3, 4], [3, 3, 2, 2]),
}
