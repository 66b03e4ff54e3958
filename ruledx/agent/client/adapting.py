"""A request without what the server refuses. Its reply is saved under the request as first made."""

from collections.abc import Collection, Mapping
from itertools import groupby
from typing import Any

# Among the names of refused parameters, this stands for two messages in a row with one role.
ROLES = "repeated roles"


def adapted(body: Mapping[str, Any], refused: Collection[str]) -> dict[str, Any]:
    kept = {name: value for name, value in body.items() if name not in refused}
    if ROLES in refused:
        kept["messages"] = [
            {"role": role, "content": "\n\n".join(each["content"] for each in messages)}
            for role, messages in groupby(body["messages"], lambda each: each["role"])
        ]
    return kept
