"""The API reference, as markdown, from the signatures and numpydoc docstrings of the installed package."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import imp_nb

# A name ending in `.*` stands for all that a module exports. The front door's names must all be here.
PAGES = {
    ("prediction", "Prediction"): "IMPRegressor ContinuousIMPRegressor matching.report.Report MatchedModules "
    "matching_scores save load what_changed matching.svc.VaryingCoefficientRegressor",
    ("path_models", "Path models"): "PathModel sem.identification.Identification sem.formulas.Reason "
    "sem.constraints.Constraints sem.constraints.Constraint sem.fit.Fit sem.groups.GroupFit sem.plot.plot_diagram",
    ("guide", "Matching guided by a diagram"): "MatchingGuide guide.Advice",
    ("baselines", "Baselines"): "matching.baselines.PooledRegressor matching.baselines.AnchorRegressor "
    "matching.stabilized.StabilizedRegressor matching.penalised.* experiments.compare.compare "
    "experiments.compare.all_methods experiments.compare.county_study",
    ("widgets", "Widgets"): "widgets.*",
    ("storage", "Stored models"): "save load",
    ("data", "Data and simulations"): "datasets.* simulate.*",
}


class Home(NamedTuple):
    """A module, and the notebook that exports it."""

    module: str
    notebook: str
    title: str
    subtitle: str


def _prose(text: str) -> str:
    """`text` with the signs that markdown would misread escaped, outside code."""
    parts = re.split(r"(`+[^`]+`+)", text)
    return "".join(part if i % 2 else re.sub(r'([*~^$<@"\[])', r"\\\1", part) for i, part in enumerate(parts))


def docstring(thing: Any) -> str:
    """The docstring of `thing`, with each numpydoc section as a definition list."""
    lead, *sections = re.split(r"\n+([A-Z][A-Za-z ]+)\n-{3,}\n", inspect.getdoc(thing) or "")
    parts = [_prose(lead)]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts.append(f"[{title}]{{.docstring-section}}")
        if title in ("Examples", "Notes"):
            parts.append(f"```python\n{body}\n```" if title == "Examples" else _prose(body))
            continue
        for head, meaning in re.findall(r"^(\S.*)((?:\n +.*)*)", body, re.MULTILINE):
            name, _, kind = head.partition(" : ")
            term = f"[{_prose(name)}]{{.kind}}" if title == "Returns" and not kind else f"`{name}`"
            term += f" [{_prose(kind)}]{{.kind}}" if kind else ""
            parts.append(f"{term}\n:   {_prose(' '.join(meaning.split())) or '<!-- -->'}")
    return "\n\n".join(parts)


def call(name: str, thing: Any) -> str:
    """How `thing` is called. Types are left to the docstring, which says more than `Any` does."""
    given = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    arguments = str(inspect.Signature(given))
    return f"```python\n{name}{arguments}\n```"


def members(cls: type) -> Iterator[tuple[str, Any]]:
    """The documented public methods and properties that `cls` has from this package, in the order of the source."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("imp_nb")]
    for name in dict.fromkeys(name for base in ours for name in vars(base) if not name.startswith("_")):
        member = getattr(cls, name)
        is_property = isinstance(member, property | cached_property)
        if (is_property or inspect.isroutine(member)) and inspect.getdoc(member) and not name.endswith("_request"):
            yield name, member


def entry(thing: Any, homes: dict[str, Home]) -> str:
    """The section on one class or function."""
    name, home = thing.__name__, homes[thing.__module__]
    packages = accumulate(thing.__module__.split("."), "{}.{}".format)
    module = next((found for found in packages if name in getattr(sys.modules[found], "__all__", ())), home.module)
    origin = f"[`from {module} import {name}` · explained in [{home.title}](../{home.notebook})]{{.exports}}"
    text = docstring(thing)
    is_result = inspect.isclass(thing) and "[Parameters]" not in text  # returned to users, not made by them
    parts = [f"## {name} {{#{name}}}", origin, "" if is_result else call(name, thing), text]
    found = dict(members(thing)) if inspect.isclass(thing) else {}
    if properties := {
        key: member
        for key, member in found.items()
        if not inspect.isroutine(member) or isinstance(member, cached_property)
    }:
        parts.append("[Properties]{.docstring-section}")
        parts += [f"`{key}`\n:   {_prose(' '.join(member.__doc__.split()))}" for key, member in properties.items()]
    for key, method in found.items():
        if key not in properties:
            parts += [f"### {key} {{#{name}.{key}}}", call(f"{name}.{key}", method), docstring(method)]
    return "\n\n".join(parts)


def resolve(name: str) -> list[Any]:
    """The classes and functions that a name in `PAGES` stands for."""
    found = pkgutil.resolve_name("imp_nb." + name.removesuffix(".*"))
    things = [getattr(found, key) for key in found.__all__] if name.endswith(".*") else [found]
    return [thing for thing in things if inspect.isclass(thing) or inspect.isfunction(thing)]


def pages(homes: dict[str, Home]) -> Iterator[tuple[str, str, str]]:
    """The file name, title and text of each page. The last one lists every module with its notebook."""
    listed = {page: [thing for name in names.split() for thing in resolve(name)] for page, names in PAGES.items()}
    if missing := set(imp_nb.__all__) - {thing.__name__ for things in listed.values() for thing in things}:
        raise ValueError(f"The API reference lacks {sorted(missing)}. Add them to PAGES in tools/reference.py.")
    for (name, title), things in listed.items():
        yield name, title, "\n\n".join(entry(thing, homes) for thing in things)
    rows = [f"| `{module}` | [{home.title}](../{home.notebook}) |" for module, home in sorted(homes.items())]
    yield "modules", "All modules", "\n".join(["\n| Module | Notebook |", "|---|---|", *rows])
