"""Outcome labels that are results, and labels that mean no result.

Each entry has two ordinary labels, the label in question, and the options that a user would give.
"""


def named(*entries):
    return {f"{entry[2] or 'a blank'} beside {entry[0]} and {entry[1]}": entry for entry in entries}


RESULTS = named(
    ("none", "tremor", "withdrawal seizure", {"negative": "none"}),
    ("none", "tremor", "withdrawal delirium", {"negative": "none"}),
    ("sufficient", "deficient", "insufficient", {"positive": "deficient"}),
    ("normal", "stenosis", "aortic insufficiency", {"negative": "normal"}),
    ("benign", "lung cancer", "cancer of unknown primary", {"negative": "benign"}),
    ("viral", "bacterial", "fever of unknown origin", {"positive": "bacterial"}),
    ("live birth", "stillbirth", "missed miscarriage", {"negative": "live birth"}),
    ("live birth", "stillbirth", "incomplete miscarriage", {"negative": "live birth"}),
    ("healed", "infected", "lost graft", {"negative": "healed"}),
    ("healthy", "caries", "missing teeth", {"negative": "healthy"}),
    ("success", "complication", "failed extubation", {"negative": "success"}),
    ("stable", "rupture", "impending rupture", {"negative": "stable"}),
    ("normal", "cataract", "refractive error", {"positive": "cataract"}),
    ("normal", "Crohn's disease", "indeterminate colitis", {"negative": "normal"}),
    ("adequate", "toxic", "inadequate response", {"negative": "adequate"}),
    ("complete response", "partial response", "no response", {"positive": "complete response"}),
    ("low", "high", "not detected", {"positive": "high"}),
    ("mild", "severe", "none", {"positive": "severe"}),
    ("benign", "malignant", "borderline", {"negative": "benign"}),
    ("0", "1", "2", {"negative": "0"}),
    ("7", "8", "9", {"negative": "7"}),
)

NO_RESULTS = named(
    ("negative", "positive", "invalid", {"positive": "positive"}),
    ("negative", "positive", "Indeterminate", {"negative": "negative"}),
    ("negative", "positive", "insufficient sample", {"negative": "negative"}),
    ("not detected", "detected", "inconclusive", {"positive": "detected"}),
    ("not detected", "detected", "not tested", {"positive": "detected"}),
    ("alive", "dead", "lost to follow-up", {"positive": "dead"}),
    ("alive", "dead", "Lost to follow up", {"negative": "alive"}),
    ("alive", "dead", "LTFU", {"positive": "dead"}),
    ("alive", "dead", "unknown", {"positive": "dead"}),
    ("remission", "relapse", "withdrew consent", {"positive": "relapse"}),
    ("remission", "relapse", "withdrawn", {"negative": "remission"}),
    ("remission", "relapse", "not evaluable", {"positive": "relapse"}),
    ("benign", "malignant", "pending", {"positive": "malignant"}),
    ("benign", "malignant", "not done", {"negative": "benign"}),
    ("benign", "malignant", "N/A", {"positive": "malignant"}),
    ("benign", "malignant", "", {"positive": "malignant"}),
    ("no", "yes", "don't know", {"positive": "yes"}),
    ("no", "yes", "refused", {"negative": "no"}),
    ("0", "1", "9", {"positive": "1"}),
    ("0", "1", "-99", {"negative": "0"}),
    ("2", "1", "99", {"positive": "1"}),
)
