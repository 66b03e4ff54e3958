"""What the words before a stated outcome make of it: an answer, an aside, or no claim at all."""

from __future__ import annotations

from enum import Enum, auto

from ruledx.agent.parsing.words import ANSWER_NAMES, ARROW, RULE_ID, compiled

CORRECTS = compiled(
    r"\b(?:wait|correction|corrected|actually|i meant?|sorry|oops|apolog\w{1,6}|mistake|misread"
    r"|wrong|revis\w{1,4}|scratch that|second thoughts?|reflection|reconsider|re-?check"
    r"|final (?:answer|outcome|verdict|diagnosis)|should (?:be|read)|chang\w{1,3} my)"
    r"|\b(?:correct (?:that|myself)|an error|closer (?:look|inspection)"
    r"|re-?read|look\w{0,3} again|hold on)"
    r"|[.,—–] ?no[,:]"
)
_SENTENCE_BREAK = compiled(r"[.!?]\W{0,3}\s(?:then\b)?|\n")
_INFERENCE = compiled(r"\b(?:so|therefore|thus|hence|but|however)\b")
# After "but", or as an item of a list, it may be one side of a weighing-up.
_ASIDE = compiled(r"\b(?:but|however)\W*$|^\s*[-*•] ")
_CLAUSE_BREAK = compiled(r"[,;—–\]]|\s-\s")
_OPENS_ANSWER = compiled(
    r"(?:[\W_]|\d+[.)]|\b(?:the|my|our|is|it|s|a|most|likely|final|predicted|correct|corrected"
    rf"|right|correction|actually|wait|no|overall|patient|response|{'|'.join(ANSWER_NAMES)})\b)*+"
)
_SUPPOSED = compiled(
    r"\b(?:if|whether|unless|otherwise|either|example|e\.g|suppose|cannot|can['’]t|unable"
    r"|not (?:sure|certain|clear))\b"
)
_DENIED = compiled(
    r"(?:\b(?:not|never|rules? out)|n['’]t)(?: \w+){0,4}[ *'\"`]*$"
    r"|\b(?:may|might|could|maybe|perhaps|possibly)(?: \w+){0,4}\W*$"
    r"|\b(?:unlikely|against|rather than|instead of|said|wrote|thought|initial(?:ly)?|earlier"
    r"|previous(?:ly)?|at first|probability|chance|likelihood|(?:rules|weights?|evidence) for)\b"
)
_ONE_RULE = compiled(rf"{RULE_ID}|\brule\s?#?\d|\b(?:one|another|this|that|some|other) rules?\b")
_OPEN_RULE = compiled(
    rf"{ARROW}(?:[^\];]|\]\))*$|^\W*(?:R|rule ?)\d+\W{{0,3}}:|rules\W{{1,5}}\[[^\]]*$"
)


class Force(Enum):
    ANSWER = auto()  # "Outcome = 1", "..., so the outcome is 1"
    PASSING = auto()  # "The rules suggest Outcome = 1"
    TENTATIVE = auto()  # "The outcome would be 1"
    NO_CLAIM = auto()  # "If ..., Outcome = 1", "not Outcome = 1", "R2 says Outcome = 1"
    IN_A_RULE = auto()  # "Glucose >= 140 => Outcome = 1"


def force_after(before: str) -> Force:
    sentence = _SENTENCE_BREAK.split(before)[-1]
    claim = _INFERENCE.split(sentence)[-1]
    lead, colon, rest = claim.rpartition(":")
    if colon and CORRECTS.search(lead) and _OPENS_ANSWER.fullmatch(rest):
        return Force.ANSWER
    if _OPEN_RULE.search(claim):
        return Force.IN_A_RULE
    clause = _CLAUSE_BREAK.split(claim)[-1]
    if _SUPPOSED.search(claim) or _DENIED.search(clause) or _ONE_RULE.search(clause):
        return Force.NO_CLAIM
    stands_alone = _OPENS_ANSWER.fullmatch(claim) and not _ASIDE.search(sentence)
    return Force.ANSWER if stands_alone else Force.PASSING
