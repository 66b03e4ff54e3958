"""What a column's heading says that the column holds.

Headings are only a hint. The values of a column are better evidence, and work in any language.
"""

import re

from ruledx.data.text import name_words

_SUBJECT = (
    "patient(en)?|pa[cz]iente?|pat|pt|subject|subj|participant|person|respondent|member|client"
    "|record|case|study"
)
_NUMBER = "id|no|nr|num|nbr|number|code|key|ref|#"
_PATIENT_ID = re.compile(
    rf"(unique|u)?({_SUBJECT})({_NUMBER})?|({_NUMBER})(of)?({_SUBJECT})|id|[eprs]id|mrn|seqn|ssn"
    rf"|(medicalrecord|nhs|chart|mrn?)({_NUMBER})|medicalrecord|nhs|chart|hosp(ital)?(no|num|number)"
)
_OTHER_ID = re.compile(
    rf"(sample|samplecode|specimen|accession|encounter|admission|row|serial|sl|sr|s|file|lab|account)"
    rf"({_NUMBER})|no|nr|#|index|idx|key|row|serial|accession|encounter|indexlevel"
)
# These count only as a heading's last word: in `id_consults`, id means infectious diseases.
_ID_WORD = re.compile(r"id|[ug]?uid|uhid|mrn|identifier")
_NUMBER_WORD = re.compile(
    r"no|nr|num|nbr|number|#|n[º°]|\w*nummer|num[eé]ro|número|номер|\w*[号號]"
)
_CONTACT = {"phone", "telephone", "email", "address", "zip", "zipcode", "postcode", "postal", "ssn"}
# With one of these words, as in `has_phone` or `phone_hours`, a column holds no contact details.
_USAGE = {"has", "use", "usage", "hours", "time", "calls", "owns"}
_WHOSE = rf"{_SUBJECT}|doctor|physician|mother|father|child|baby|parent|spouse"
_WHICH = "first|last|full|given|family|middle|maiden|nick|sur|fore|[flm]"
_NAME = re.compile(
    rf".*({_WHOSE})s?({_WHICH})?name.*|(.*(first|last|given|family|maiden|sur)|{_WHICH})name.*"
    rf"|name(({_WHICH})|of\w+)?|.*initials|.*(vor|nach|familien)name"
    rf"|({_WHOSE})?(first|last|maiden)"
)
_NAME_WORD = re.compile(
    r"[fl]name|nom|pr[eé]nom|nombre|apellidos?|(cog|sobre)?nome|(voor|achter)?naam|imię|nazwisko"
    r"|(efter|för|for)na[mv]n|soyad[ıi]?|příjmení|sukunimi"
    r"|фио|имя|фамилия|\w*姓名|\w*氏名|이름|성명"
)
_NOTES = {"note", "notes", "comment", "comments", "remark", "remarks", "narrative"}
_DATE_WORDS = {"date", "dob", "birthdate", "birthday", "timestamp", "datum", "fecha"}
# With one of these words, as in `days_to_date`, a column holds a duration and not a date.
_SPANS = {"age", "days", "weeks", "months", "years", "since", "to"}
# These words name amounts, for which 0 is a common real value.
_AMOUNTS = frozenset(
    {"dose", "dosage", "pack", "packs", "cigarettes", "cigs", "drinks", "alcohol", "minutes", "day"}
    | {"duration", "days", "visits", "cost", "charges", "income", "steps", "exercise", "score"}
)
_CLINICAL = re.compile(
    r"(primary|principal|main|secondary|admit\w*|discharge|haupt|neben)?"
    r"(icd\w*|diag|diagn[oó]s(is?|e|tico?)|dx|drg|snomed|loinc|atc)(code)?"
)


def names_a_patient(name: str) -> bool:
    return _PATIENT_ID.fullmatch("".join(name_words(name))) is not None


def names_a_record(name: str) -> bool:
    """Whether a heading names the identifier of a patient, a visit, a sample or a row."""
    return names_a_patient(name) or _OTHER_ID.fullmatch("".join(name_words(name))) is not None


def names_an_id(name: str) -> bool:
    return names_a_record(name) or _ID_WORD.fullmatch(_last_word(name)) is not None


def names_a_number(name: str) -> bool:
    """Whether a heading ends in a word for "number". `Reg No` does, but so does `colony number`."""
    return _NUMBER_WORD.fullmatch(_last_word(name)) is not None


def names_a_code(name: str) -> bool:
    return _last_word(name) in ("id", "code", "cd", "kod", "codigo", "código", "код")


def names_clinical_codes(name: str) -> bool:
    return _CLINICAL.fullmatch("".join(name_words(name))) is not None


def names_a_person(name: str) -> bool:
    """Whether a heading means a person's name, as `Patient Name` does and `drug_name` does not."""
    words = name_words(name)
    return bool(_NAME.fullmatch("".join(words)) or any(map(_NAME_WORD.fullmatch, words)))


def names_a_contact(name: str) -> bool:
    words = name_words(name)
    return not _CONTACT.isdisjoint(words[-2:]) and _USAGE.isdisjoint(words)


def names_a_date(name: str) -> bool:
    words = name_words(name)
    return not _DATE_WORDS.isdisjoint(words) and _SPANS.isdisjoint(words)


def names_an_amount(name: str) -> bool:
    return not _AMOUNTS.isdisjoint(name_words(name))


def names_notes(name: str) -> bool:
    return _last_word(name) in _NOTES


def _last_word(name: str) -> str:
    return "".join(name_words(name)[-1:])
