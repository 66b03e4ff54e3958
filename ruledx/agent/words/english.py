"""The English that is understood. Any other word ends a statement, which is then not checked."""

import re

# Each key is the code of its phrases in claims.py. Spaces, hyphens and case do not matter.
PARTS = {
    # These phrases are skipped.
    "": "the, a, an, their, his, her, its, patient's, 's, which, that, it, also, both, all, only, "
    "very, relatively, slightly, significantly, moderately, quite, well, just, still, considered, "
    "level, levels, value, values, status, reading, score, measurement, category, group, rule, "
    "rules, rule's, range, ranges, condition, reported, rated, rated as, any, regular, "
    "do, does, did, currently, resting, serum, plasma, level of, levels of, self-reported, "
    "self-assessed, self-perceived",
    "=": "is, are, was, were, being, of, at, in, for, :, =, ==, as, falls, fall, within, equals, "
    "into, says, states, concerns, refers to",
    # These verbs count only before a category, as in "health suggests poor condition".
    "S": "suggests, indicates, shows",
    "(": "(, [, {",
    ")": "), ], }",
    "&": "and, &",
    "|": "or, nor, /",
    "-": "-, –, to",
    "B": "between, from",
    "~": "about, around, approximately, roughly, nearly, almost, near, close to, ~, ≈",
    ">": ">, >=, ≥, above, over, greater than, higher than, more than, "
    "older than, larger than, at least, at or above, greater than or equal to",
    "=>": "exceeds, exceed, exceeding, meets or exceeds",
    "<": "<, <=, ≤, below, under, less than, lower than, fewer than, younger than, smaller than, "
    "at most, up to, at or below, less than or equal to",
    "+": "+, or more, or older, or higher, or above, or over, or greater, and over, and above, "
    "and older",
    "_": "or less, or younger, or lower, or below, or under, or fewer, and under, and below",
    "H": "high, higher, elevated, raised, increased, large, larger, advanced",
    "L": "low, lower, reduced, decreased, small, smaller",
    "O": "normal, healthy, optimal, normal limits",
    "K": "yes, true, false, present, absent, never",
    "T": "threshold, thresholds, cutoff, cut point, limit, bound",
    "M": "missing, unknown, unavailable, not available, not measured, not recorded, "
    "not provided, unjudged, unmeasured, unreported, incomplete",
    "D": "data, information, result, results, test, tests, testing, measurements",
    "U": "%, percent, year, years, cm, mm, m, inches, kg, lb, lbs, pounds, kg/m², kg/m2, mmHg, "
    "bpm, beats/min, beats per minute, mg/dL, g/dL, mmol/L, mmol/mol, points",
    "!": "no, not, n't, without, lack of, lacks, lacking, absence of, neither, denies, !=, ≠",
    "P": "has, have, having, with, reports, presence of, engages in, engage in, engaging in",
    "I": "patient is, he is, she is, they are",
    # After these, the rest of the sentence is hypothetical.
    "Q": "if, unless, whether, should, requires, require",
    # After these, the rest of the clause is not about this patient.
    "?": "could, patients, people, individuals, those, examples, cases, average, median, ideal, "
    "target, recommended, mother, father, risk of developing, than, instead of, unlike, "
    "typically, usually, generally, often, likelihood of",
    # In a sentence with one of these, a bound may be one that the patient does not reach.
    "X": "would, not hold, not met, not meet, not apply, not satisfied, not satisfy, fails, "
    "typical of, common in",
    # These start a new clause, so an earlier "not" no longer applies.
    ";": "because, due to, given, since, based on, while, whereas, although, though, despite, "
    "however, so, this patient's, suggesting, indicating, enough, outweigh, outweighs, outweighing",
    ";&": "but",
    ";P": "patient has",
    ".": "., ;, !, ?",
    # A sentence with one of these is a rule or advice, and says nothing about the patient.
    "A": "=>, ->, →, ⇒, is advised, is recommended",
    "w": "such as, as well as, total, moderate, mean, general, self, risk, type, number, "
    "insulin resistance",
}
# Synonyms of common measurements. They let the checker notice one that the table does not have.
MEASUREMENTS = (
    "age, aged, years old, year old, years of age",
    "sex, gender",
    "bmi, body mass index",
    "waist, waist circumference, waist size",
    "height",
    "blood pressure, bp",
    "systolic, systolic blood pressure, systolic bp, systolic pressure, sbp",
    "diastolic, diastolic blood pressure, diastolic bp, diastolic pressure, dbp",
    "pulse, heart rate, pulse rate",
    "cholesterol, chol",
    "hdl, hdl cholesterol",
    "ldl, ldl cholesterol",
    "triglycerides, triglyceride",
    "glucose, blood glucose, blood sugar, fasting glucose, fasting blood glucose, "
    "fasting blood sugar, fasting plasma glucose, fbs",
    "hba1c, a1c, hemoglobin a1c, haemoglobin a1c, glycated hemoglobin, glycohemoglobin",
    "insulin",
    "creatinine, serum creatinine",
    "egfr, gfr",
    "urea, blood urea",
    "albumin",
    "bilirubin",
    "hemoglobin, haemoglobin, hemo",
    "troponin",
    "crp",
    "pregnancies, pregnancy",
    "smoking, smoker, smokes, smoke, smoked, smoking history, history of smoking",
    "activity, physical activity, exercise, activities, physically active",
    "family history, pedigree",
)
# Words that imply a whole statement, each with its measurement and what it says of it.
IMPLIED = {
    "young, younger, young age, younger age, youth": ("age", "low"),
    "older, elderly, old age, older age": ("age", "high"),
    "obese, obesity": ("bmi", ">= 30"),
    "overweight": ("bmi", ">= 25"),
    "underweight": ("bmi", "< 18.5"),
    "male, man": ("sex", "male"),
    "female, woman": ("sex", "female"),
    "sedentary, inactive, inactivity": ("activity", "no"),
    "non-smoker, non-smoking": ("smoking", "no"),
}
# Normal limits for adults. They are used only if the column's median suggests the same unit.
NORMAL = {"bmi": (18.5, 25), "systolic": (90, 140), "diastolic": (50, 90), "pulse": (50, 101)}
NORMAL["totalcholesterol"] = (100, 200)
# Categories that say that something is there, or is not.
PRESENT = {"present": True, "current": True} | dict.fromkeys(
    ("absent", "notpresent", "never", "none"), False
)
# These words identify English. Other languages also have "in", "is" and "a".
ONLY_ENGLISH = re.compile(
    r"(?i)\b(?:the|and|with|which|this|that|their|from|they|ha(?:s|ve)|she|his|her|not|but|rules?"
    r"|suggests?|indicates?)\b"
)
