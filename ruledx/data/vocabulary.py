"""The words and numbers that tables use for a missing value, and for yes and no."""

MISSING_TEXTS = frozenset(
    {"", "?", "??", "na", "n/a", "n.a.", "n.a", "nan", "<na>", "nat", "null", "\\n", "."}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# These are missing values among numbers and outcomes, but real answers among categories.
NO_READING = frozenset(
    {"-", "--", "---", "–", "—", "*", "missing", "unknown", "unk", "pending", "refused", "nd"}
    | {"n/d", "nk", "not done", "not measured", "not tested", "not recorded", "not available"}
    | {"not applicable", "not known", "no data", "not collected", "not assessed", "not asked"}
    | {"not performed", "not obtained", "not reported", "not documented", "not examined"}
)
_YES = ("1", "yes", "y", "true", "t", "positive", "pos", "checked")
_NO = ("0", "no", "n", "false", "f", "negative", "neg", "unchecked")
FLAGS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)

# Some readers of SAS transport files give this number, 5.4e-79, for 0.
SAS_ZERO = 16.0**-65
