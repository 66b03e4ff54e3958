"""Testing a claim against one value. A test gives True, False, or None if it cannot tell."""

import math
import re
from collections.abc import Sequence

from ruledx.agent.words.claims import Claim
from ruledx.agent.words.english import PRESENT
from ruledx.agent.words.terms import Term, key_of
from ruledx.data.censored import Censored
from ruledx.data.schema import Column, Value
from ruledx.data.vocabulary import FLAGS

_FLAGS = FLAGS | PRESENT
_INCLUSIVE = re.compile(r"[=≥≤]|^at|^up|^meets|equal")


def numbers_in(said: Sequence[Term]) -> list[float]:
    return [float(_digits(term)) for term in said if term.part == "N"]


def _digits(number: Term) -> str:
    return number.key.replace(",", "").replace("−", "-").removesuffix("s")


def fits_amount(said: Sequence[Term], value: float | Censored) -> bool | None:
    """Whether the value agrees with the number, range or bound in `said`."""
    parts, (first, *rest) = "".join(term.part for term in said), numbers_in(said)
    if rest:
        return _within(first, rest[0], value)
    if sign := next((term for term in said if term.part in "<>+_"), None):
        if parts in ("N<", "N>"):  # as in 60 <= age
            sign = sign._replace(part="<" if sign.part == ">" else ">")
        return fits_bound(sign, first, value)
    number = said[parts.index("N")]
    if number.key.endswith("s"):  # as in "their 60s"
        return _within(first, math.nextafter(first + 10, 0), value)
    # The number's last digit may have been rounded up or down.
    step = 0.999 * 10.0 ** -len(_digits(number).partition(".")[2])
    step = max(step, abs(first) / 10) if "~" in parts else step
    return _within(first - step, first + step, value)


def fits_bound(sign: Term, bound: float, value: float | Censored) -> bool | None:
    if value == bound and sign.part in "<>" and not _INCLUSIVE.search(sign.key):
        # People say "over 60" for "60 or over".
        return False if sign.key == sign.part else None
    return _within(*((bound, math.inf) if sign.part in ">+" else (-math.inf, bound)), value)


def _within(low: float, high: float, value: float | Censored) -> bool | None:
    least, most = value.span if isinstance(value, Censored) else (value, value)
    return True if low <= least and most <= high else False if most < low or least > high else None


def is_present(column: Column, value: Value) -> bool | None:
    """Whether a yes-or-no column says yes. None for any other value, such as "former" smoker."""
    meanings = [_FLAGS.get(key_of(each)) for each in column.categories]
    is_flag = {True, False} <= {*meanings} and not any(x.isdigit() for x in column.categories[2:])
    return _FLAGS.get(key_of(value)) if is_flag and isinstance(value, str) else None


def fits_category(claim: Claim, column: Column, value: Value) -> bool | None:
    if not column.categories or column.is_tick_box:
        return None
    if value is None:
        return None if claim.negated else False
    if claim.kind == "present":
        return is_present(column, value)
    tests = [_is_category(term.key, column, value) for term in claim.said if term.part == "K"]
    return True if True in tests else None if None in tests else False


def _is_category(said: str, column: Column, value: Value) -> bool | None:
    keys, own = {key_of(each) for each in column.categories}, key_of(str(value))
    if said in ("male", "female") and keys == {"m", "f"}:
        return own == said[0]
    if said in keys:
        return None if own == f"very{said}" else own == said
    present = is_present(column, value)
    return present is _FLAGS[said] if said in _FLAGS and present is not None else None
