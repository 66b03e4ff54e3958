"""Words for the simulated cells. The people are invented, by joining names at random."""

import numpy as np
from draw import one_of, uniform, written

GIVEN_NAMES = """Mary James Anna David Maria John Fatima Mohammed Sarah Peter Wei Priya Elena Carlos
Emma Thomas Aisha Ivan Laura Daniel Yuki Ahmed Sofia Michael Grace Paul Olga Luis Hannah Kwame Mei
Robert Ingrid Rahul Chloe Omar Ruth Marco Amara George Nadia Sean Lucia Hiroshi Alice Tariq Eva Jan
Zainab Henry""".split()  # noqa: SIM905
COMMON_SURNAMES = """Smith Jones Garcia Patel Wang Brown Nguyen Khan Miller Silva Kim Taylor Novak
Wilson Singh Lopez Chen Murphy Rossi Okafor Davis Ivanov Tanaka Martin Cohen Kowalski Evans Hassan
Schmidt Walker Mensah Dubois Clark Santos Jensen Yilmaz Wright Sharma Moore Horvat
""".split()  # noqa: SIM905
STEMS = """Ash Black Brad Brook Cald Carl Craw Dal East Fair Gold Green Hal Hart Haw Hol Kings Lang
Mar Mid Nor Oak Pem Rad Red Stan Thorn Wake West Whit""".split()  # noqa: SIM905
ENDINGS = "by den field ford ham ley man more ridge son ton well wick wood worth"
SURNAMES = COMMON_SURNAMES + [stem + end for end in ENDINGS.split() for stem in STEMS]

CITIES = (
    "Austin; Charlotte; Houston; Madison; Jackson; Lincoln; Denver; Dallas; Boston; Cleveland; "
    "Orlando; Phoenix; Eugene; Savannah"
)
COUNTRIES = (
    "Norway; France; Spain; Israel; Georgia; Jordan; China; Brazil; India; Kenya; Mali; Chad"
)
HOSPITALS = (
    "St Mary; John Radcliffe; Queen Elizabeth; St Thomas; Royal Victoria; James Cook; "
    "Princess Alexandra; King George; Henry Ford; Johns Hopkins; St James; Prince Charles"
)
ETHNIC_GROUPS = "White; Chinese; Irish; Arab; Malay; Indian; Black; Tamil; Somali; Maori; Roma"
OCCUPATIONS = (
    "Teacher; Clerk; Nurse; Cook; Tailor; Barber; Baker; Porter; Farmer; Carpenter; Mason; Miner"
)
DIAGNOSES = (
    "Chest pain, unspecified, seen and sent home the same day; "
    "Urinary tract infection with no site specified; "
    "Type 2 diabetes mellitus without any complication; "
    "Fracture of the neck of the femur after a fall at home; "
    "Chronic obstructive pulmonary disease with acute exacerbation; "
    "Acute on chronic heart failure with reduced ejection fraction; "
    "Cerebral infarction due to embolism of the middle cerebral artery; "
    "Severe sepsis with septic shock and acute kidney injury"
)
ICD_CODES = [f"{letter}{n}.{n % 9}" for letter in "CEIJKN" for n in (10, 18, 25, 44, 50)]

given_name = one_of(GIVEN_NAMES)
phone = written("07700 9{:05}", uniform(0, 10**5))


def surname(p):
    """A few surnames are common, and most are rare."""
    weights = 1 / np.arange(10, len(SURNAMES) + 10)
    return p.rng.choice(SURNAMES, len(p), p=weights / weights.sum())


full_name = written("{} {}", given_name, surname)
note = written(
    "{} {} for {} days. {}.",
    one_of(["Reports", "Came in with", "Family noticed", "Sent by her doctor with", "Has had"]),
    one_of(["a dry cough", "chest pain", "swollen ankles", "fever", "dizziness", "back pain"]),
    uniform(2, 40),
    one_of(["Lives alone", "Review in a week", "Bloods sent", "Son will collect", "No allergy"]),
)
