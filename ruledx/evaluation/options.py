"""The parameters of the two feature selectors, and a model's name that needs no heavy import."""

from ruledx.options import Options, option

# In a benchmark, this names the rules that are mined without the dictionary's knowledge.
UNSTEERED = "rules-unsteered"
GAIN_THRESHOLD = option(0.01, "The gain ratio that a feature must pass.", ge=0, le=1)


class GainRatioOptions(Options):
    has_flags = False

    threshold: float = GAIN_THRESHOLD
    bins: int = option(5, "Bins for a number; None makes each distinct number a category.", ge=2)


class AprioriOptions(Options):
    has_flags = False

    min_support: float = option(0.03, "Apriori: a rule's least support.", ge=0, le=1)
    min_confidence: float = option(0.6, "Apriori: a rule's least confidence.", ge=0, le=1)
    min_lift: float = option(1.0, "Apriori: a rule's least lift.", ge=0)
    max_length: int = option(3, "Apriori: the most items in a rule.", ge=1, le=16)
    max_features: int | None = option(
        None, "Apriori: the most features to keep.", shown="half", ge=1
    )
