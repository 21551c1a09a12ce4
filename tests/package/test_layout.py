"""The notebooks and the package keep the shape that CONTRIBUTING.md describes."""

import re
from collections import Counter

from tools import NBS, ROOT, notebooks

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
