"""Finds misspelt names in a template without running it, so also in branches that seldom run."""

from collections.abc import Collection, Iterator

from jinja2 import TemplateSyntaxError, meta, nodes

from ruledx.data.text import closest
from ruledx.prompts.sandbox import environment
from ruledx.prompts.variables import ATTRIBUTES, VARIABLES

# The attributes of Jinja's `loop`, of text, of a dictionary and of a `groupby` group.
_JINJA_ATTRIBUTES = (
    "index index0 revindex revindex0 first last length previtem nextitem cycle changed depth "
    "lower upper title strip split startswith endswith format join replace "
    "items keys values get grouper list"
)
_PATIENT_METHODS = ("items", "keys", "values")
_MOST_LISTED = 50


def check_names(tree: nodes.Template) -> None:
    for other_file in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        raise TemplateSyntaxError(
            "a template cannot read another file; paste its text in", other_file.lineno
        )
    for applied in tree.find_all(nodes.Filter):
        require_known("filter", applied.name, environment().filters, applied.lineno)
    for test in tree.find_all(nodes.Test):
        require_known("test", test.name, environment().tests, test.lineno)
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    unknown = meta.find_undeclared_variables(tree)
    for name in tree.find_all(nodes.Name):
        # Jinja also lists a name that is set in only some branches; rendering checks those.
        if name.name in unknown and name.name not in assigned:
            require_known("variable", name.name, VARIABLES, name.lineno)
    attributes = {*ATTRIBUTES, *_JINJA_ATTRIBUTES.split(), *_own_attributes(tree)}
    for use in tree.find_all(nodes.Getattr):
        if not _is_patient(use.node):
            require_known("attribute", use.attr, attributes, use.lineno)


def named_columns(tree: nodes.Template) -> list[tuple[str, int]]:
    """Each column that the template asks the patient for by name, with its line."""
    named = []
    for use in tree.find_all((nodes.Getattr, nodes.Getitem)):
        if isinstance(use, nodes.Getattr) and use.attr not in _PATIENT_METHODS:
            owner, name = use.node, use.attr
        elif isinstance(use, nodes.Getitem) and isinstance(use.arg, nodes.Const):
            owner, name = use.node, use.arg.value
        else:
            continue
        if _is_patient(owner) and isinstance(name, str):
            named.append((name, use.lineno))
    return named


def require_known(kind: str, name: str, known: Collection[str], line: int) -> None:
    if name in known:
        return
    if near := closest(name, sorted(known)):
        remedy = f"did you mean {near!r}?"
    else:
        which = "one of" if len(known) <= _MOST_LISTED else "one such as"
        remedy = f"use {which}: {', '.join(sorted(known)[:_MOST_LISTED])}"
    raise TemplateSyntaxError(f"there is no {kind} {name!r}; {remedy}", line)


def _own_attributes(tree: nodes.Template) -> Iterator[str]:
    """Names that the template gives to parts of its own dictionaries and namespaces."""
    for node in tree.find_all((nodes.Keyword, nodes.NSRef, nodes.Pair)):
        if isinstance(node, nodes.Pair):
            yield str(getattr(node.key, "value", ""))
        else:
            yield node.key if isinstance(node, nodes.Keyword) else getattr(node, "attr", "")


def _is_patient(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name) and node.name == "patient"
