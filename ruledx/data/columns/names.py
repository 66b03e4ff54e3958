"""Telling people's names from other words, by Faker's lists of names in many languages."""

import pkgutil
import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

# Fewer could be colours of the eye, which are surnames too.
_FEWEST = 10
_TITLES = ("dr", "prof", "mr", "mrs", "ms", "md")


def are_names(texts: Sequence[str]) -> bool:
    """Whether most of these distinct texts are made of known given names and surnames."""
    written = [re.findall(r"[^\W\d_]{2,}", text.casefold()) for text in texts if not text.islower()]
    if len({tuple(words) for words in written if len(words) < 5}) < _FEWEST:
        return False
    return sum(bool(words) and _known().issuperset(words) for words in written) > 0.6 * len(texts)


@cache
def _known() -> set[str]:
    from faker.providers import person

    known = set(_TITLES)
    for locale in pkgutil.iter_modules(person.__path__):
        provider = import_module(f"{person.__name__}.{locale.name}").Provider
        for names in (getattr(provider, each) for each in dir(provider) if "names" in each):
            if isinstance(names, tuple | list | dict):
                known.update(name.casefold() for name in names if isinstance(name, str))
    return known
