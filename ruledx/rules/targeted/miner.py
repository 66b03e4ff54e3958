"""The default miner: fit an additive model, add interactions, and write it as a few rules."""

from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.search import Search
from ruledx.rules.targeted.additive import AdditiveModel
from ruledx.rules.targeted.interactions import Interaction, InteractionProblem
from ruledx.rules.targeted.screening import sample_of, screen
from ruledx.rules.targeted.search import find_interactions
from ruledx.rules.targeted.selection import Selection

# A list beats chance if the columns' smallest adjusted p-value is this low, if the whole model's
# log Bayes factor is this high, or if an interaction is found.
_SIGNIFICANT, _DECISIVE_LOG_BAYES_FACTOR = 0.03, 3
# A list that does not beat chance is scaled down, until the model's log-odds are within this
# distance of their mean. So it cannot give a confident risk.
_CHANCE_LOG_ODDS = 0.4


def mine_targeted(
    rows: Cohort, real: int, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], Search]:
    sample = sample_of(rows, real)
    bases, modelled, p_value = screen(sample, missing=options.missing_rules)
    if not bases:
        return [], Search(beats_chance=False)
    truth, columns = sample.truth, [basis.levels for basis in bases if basis.levels.size > 1]
    main_effects = model = AdditiveModel(bases[:modelled], truth[: sample.real])
    # The Bayes factor counts only if no column was screened out, since screening inflates it.
    decisive = modelled == len(bases) and main_effects.evidence > _DECISIVE_LOG_BAYES_FACTOR
    interactions: list[Interaction] = []
    evaluations = 0
    if min(options.max_conditions, len(columns)) > 1:
        problem = InteractionProblem(sample.cohort, columns, model, options.max_conditions)
        interactions = find_interactions(problem, options, rng)
        model, evaluations = problem.model, problem.evaluations
    if sample.real < len(truth):  # SMOTE's rows affect the weights, but are not used as evidence.
        main_effects = AdditiveModel(model.bases, truth)
        model = AdditiveModel(model.bases, truth, [each.term for each in interactions])
    beats_chance = p_value <= _SIGNIFICANT or decisive or bool(interactions)
    reach = abs(model.log_odds - model.log_odds.mean()).max()
    scale = 1 if beats_chance else _CHANCE_LOG_ODDS / max(reach, _CHANCE_LOG_ODDS)
    found = Selection(main_effects, model, interactions, points=options.points).rules(
        options.size("max_rules")
    )
    rules = [
        replace(rule, outcome=rule.outcome != sample.flipped, weight=_rounded(rule.weight * scale))
        for rule in found
    ]
    search = Search(evaluations, beats_chance=beats_chance)
    return rules, _with_advice(search, main_effects, -1 if sample.flipped else 1)


def _with_advice(search: Search, model: AdditiveModel, side: int) -> Search:
    """Add to the record how far the dictionary's advice was trusted, and what the data show."""
    columns = [basis.levels.column for basis in model.bases]
    if not any(column.expect or column.direction for column in columns):
        return search
    found = {
        column.name: round(side * float(slope), 2) + 0.0
        for column, slope in zip(columns, model.unadvised_slopes(), strict=True)
        if column.kind == "number" or column.order
    }
    advised = any(column.expect for column in columns)
    return replace(search, trust=abs(round(model.trust, 2)) if advised else None, found=found)


def _rounded(weight: float) -> float:
    """Round a weight as it is printed, so that the printed list gives exactly the model's risk."""
    return max(round(float(weight), 2), 0.01)
