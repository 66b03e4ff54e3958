"""Lets a notebook show an object whose own package knows nothing of HTML."""

from collections.abc import Callable
from typing import Any, ClassVar


class Displayable:
    # The package's `__init__` sets this, because it alone may import from every layer.
    to_html: ClassVar[Callable[[Any], str]]

    def _repr_html_(self) -> str:
        return Displayable.to_html(self)
