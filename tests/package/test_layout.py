"""The notebooks and the package keep the shape that CONTRIBUTING.md describes."""

import ast
import re
import sys
from collections import Counter
from configparser import ConfigParser
from importlib.metadata import packages_distributions

from tools import NBS, ROOT, about, notebooks, sources

MAX_MODULES, MAX_CELL_LINES = 16, 85  # "about 15" and "about 80": a little over is no reason to cut an idea in two


def name_of(path):
    return path.relative_to(NBS).as_posix()


def test_no_folder_of_the_package_is_crowded():
    modules = [path for path in (ROOT / "imp_nb").rglob("*.py") if not path.name.startswith("_")]
    counts = Counter(path.parent.relative_to(ROOT).as_posix() for path in modules)
    assert counts and {folder: count for folder, count in counts.items() if count > MAX_MODULES} == {}


def test_each_notebook_has_a_number_of_its_own_without_letters():
    paths = [path for path in notebooks() if path.parent != NBS]
    assert [name_of(path) for path in paths if not re.match(r"\d\d_", path.name)] == []
    assert [number for number, count in Counter((p.parent.name, p.name[:2]) for p in paths).items() if count > 1] == []


def test_each_numbered_folder_opens_with_an_overview_that_links_its_notebooks():
    unlinked = [
        name_of(path)
        for folder in NBS.glob("[0-9]*/")
        for path in folder.glob("*.ipynb")
        if path.name != "01_overview.ipynb"
        and f"]({path.name}" not in "".join(sources(folder / "01_overview.ipynb", "markdown"))
    ]
    assert unlinked == []


def test_no_link_between_notebooks_is_dead():
    dead = [
        f"{name_of(path)}: {target}"
        for path in notebooks()
        for target in re.findall(r"\]\(([^):#]+\.ipynb)", "".join(sources(path, "markdown")))
        if not (path.parent / target).is_file()
    ]
    assert dead == []


def test_no_two_notebooks_have_one_title():
    titles = Counter(about(path).title for path in notebooks() if path.parent.name != "results")
    assert [title for title, count in titles.items() if count > 1] == []


def test_no_cell_is_long():
    longest = {
        name_of(path): max(map(len, map(str.splitlines, sources(path, "code"))), default=0) for path in notebooks()
    }
    assert {name: lines for name, lines in longest.items() if lines > MAX_CELL_LINES} == {}


def imported_by(path):
    """The top-level modules that a notebook imports, apart from those that a function imports when it is called."""
    for node in (node for cell in sources(path, "code") for node in ast.parse(cell).body):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def test_notebooks_import_only_what_the_lab_extra_installs():
    parser = ConfigParser()
    parser.read(ROOT / "settings.ini", encoding="utf-8")
    asked = f"{parser['DEFAULT']['requirements']} {parser['DEFAULT']['lab_requirements']}".split()
    installed = {re.match(r"[\w-]+", requirement)[0] for requirement in asked} | {"ipython"}  # ipywidgets needs it
    allowed = {module for module, owners in packages_distributions().items() if installed & {*map(str.lower, owners)}}
    allowed |= {"imp_nb", *sys.stdlib_module_names}
    assert {name_of(path): extra for path in notebooks() if (extra := {*imported_by(path)} - allowed)} == {}
