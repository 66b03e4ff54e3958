"""What a benchmark compares, and on which splits."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from ruledx.errors import RuledxError

MODELS = {
    "rules": "Rules alone",
    "lightgbm": "LightGBM",
    "logistic": "Logistic regression",
    "knn": "KNN",
    "svm-linear": "SVM, linear",
    "svm-poly": "SVM, polynomial",
    "svm-rbf": "SVM, RBF",
    "mlp": "Neural network",
    "forest": "Random forest",
}
SELECTORS = {"none": "All features", "apriori": "Apriori", "gain-ratio": "Gain ratio"}

_RANGES = {
    "splits": (Integral, 2, 1000),
    "test_share": (Real, 0.05, 0.95),
    "folds": (Integral, 2, 100),
    "repeats": (Integral, 1, 100),
    "select_threshold": (Real, 0, 1),
    "min_support": (Real, 0, 1),
    "min_confidence": (Real, 0, 1),
    "min_lift": (Real, 0, 1000),
    "max_features": (Integral, 1, 1_000_000),
    "limit": (Integral, 2, 1_000_000_000),
}
_SELECTOR_SETTINGS = {
    "gain-ratio": ("select_threshold",),
    "apriori": ("min_support", "min_confidence", "min_lift", "max_features"),
}


@dataclass(frozen=True)
class BenchmarkOptions:
    """Each field is the command-line option of that name. Empty or None is its default."""

    models: Sequence[str] = ()
    select: Sequence[str] = ()
    splits: int | None = None
    test_share: float | None = None
    folds: int | None = None
    repeats: int | None = None
    select_threshold: float | None = None
    min_support: float | None = None
    min_confidence: float | None = None
    min_lift: float | None = None
    max_features: int | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "models", _chosen("models", self.models, MODELS))
        object.__setattr__(self, "select", _chosen("select", self.select, SELECTORS))
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
                noun = "a whole number" if kind is Integral else "a number"
                raise RuledxError(
                    f"{_flag(name)} must be {noun} from {low} to {high:,}; got {value!r}."
                )
        if self.folds and (self.splits or self.test_share):
            raise RuledxError(
                "--folds cross-validates, and --splits and --test-share draw random splits. "
                "Give one or the other."
            )
        if self.repeats and not self.folds:
            raise RuledxError(
                "--repeats repeats a cross-validation. Give --folds, or use --splits."
            )
        for selector, names in _SELECTOR_SETTINGS.items():
            for name in names:
                if getattr(self, name) is not None and selector not in self.select:
                    raise RuledxError(f"{_flag(name)} has no effect without --select {selector}.")

    @property
    def split_count(self) -> int:
        return self.folds * (self.repeats or 1) if self.folds else self.splits or 10

    @property
    def held_share(self) -> float:
        return 1 / self.folds if self.folds else self.test_share or 0.2

    def apriori_settings(self) -> dict[str, float]:
        given = {name: getattr(self, name) for name in _SELECTOR_SETTINGS["apriori"]}
        return {name: value for name, value in given.items() if value is not None}


def _chosen(option: str, given: str | Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """Names from a list, in which each entry may hold several between commas."""
    text = given if isinstance(given, str) else ",".join(map(str, given or ()))
    names = tuple(dict.fromkeys(text.lower().replace(",", " ").split()))
    for name in names:
        if name not in known:
            hint = " The agent joins when --model names a language model." * (name == "agent")
            raise RuledxError(f"--{option} takes {', '.join(known)}; got {name!r}.{hint}")
    return names or tuple(known)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
