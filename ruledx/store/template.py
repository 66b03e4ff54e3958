"""A stored run's template, which is read without running anything in it."""

import hashlib
from typing import Any

from jinja2 import nodes

from ruledx.prompts import sandbox
from ruledx.prompts.tags import read_settings
from ruledx.prompts.template import Template


class UncompiledTemplate(Template):
    """Has what a report shows, and is compiled only when anything else is needed.

    Anyone may have written a run folder. Jinja works out constant expressions while it compiles,
    which can take any amount of time and memory. Parsing works nothing out.
    """

    def __init__(self, name: str, source: str) -> None:
        self.name, self.source, self._file = name, source, name
        self.sha256 = hashlib.sha256(source.encode(errors="replace")).hexdigest()
        with self._reporting():
            tree = sandbox.environment().parse(source)
            settings = read_settings(tree)
            uses = {node.ctx for node in tree.find_all(nodes.Name) if node.name == "examples"}
        self.fields = settings.fields
        self.examples = settings.examples if "load" in uses else 0

    def __getattr__(self, name: str) -> Any:
        vars(self).update(vars(Template(self.name, self.source)) | vars(self))
        return object.__getattribute__(self, name)
