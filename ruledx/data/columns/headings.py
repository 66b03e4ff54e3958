"""What a column's heading says that it holds. Values say more, and in any language."""

import re

from ruledx.data.words import name_words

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
# Only at the end: `id_consults` counts visits by infectious diseases.
_ID_WORD = re.compile(r"id|[ug]?uid|uhid|mrn|identifier")
_NUMBER_WORD = re.compile(
    r"no|nr|num|nbr|number|#|n[º°]|\w*nummer|num[eé]ro|número|номер|\w*[号號]"
)
_CONTACT = {"phone", "telephone", "email", "address", "zip", "zipcode", "postcode", "postal", "ssn"}
# Such as `has_phone` or `phone_hours`, which are about the patient's life.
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
_SPANS = {"age", "days", "weeks", "months", "years", "since", "to"}
# Amounts for which 0 is a common real value.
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
    """A patient, or a visit, sample or row."""
    return names_a_patient(name) or _OTHER_ID.fullmatch("".join(name_words(name))) is not None


def names_an_id(name: str) -> bool:
    return names_a_record(name) or _ID_WORD.fullmatch(_last(name)) is not None


def names_a_number(name: str) -> bool:
    """As `Reg No` does, but also `colony number`, so the values must agree."""
    return _NUMBER_WORD.fullmatch(_last(name)) is not None


def names_a_code(name: str) -> bool:
    return _last(name) in ("id", "code", "cd", "kod", "codigo", "código", "код")


def names_clinical_codes(name: str) -> bool:
    return _CLINICAL.fullmatch("".join(name_words(name))) is not None


def names_a_person(name: str) -> bool:
    """As `Patient Name (Last)` does, and `drug_name` does not."""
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
    return _last(name) in _NOTES


def _last(name: str) -> str:
    return "".join(name_words(name)[-1:])
