"""What the Makefile runs to turn the notebooks into modules, a README and a site. None of it is installed."""

import json
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
NBS = ROOT / "nbs"

# The seven concepts, in the order in which they are taught.
COURSE = [
    NBS / "02_matching/02_lmmse_matching.ipynb",
    NBS / "02_matching/03_identification.ipynb",
    NBS / "04_search/04_search.ipynb",
    NBS / "03_svc/04_profile_likelihood.ipynb",
    NBS / "04_search/07_asymptotic_rates.ipynb",
    NBS / "12_identification/02_half_trek_criterion.ipynb",
    NBS / "12_identification/03_recursive_decomposition.ipynb",
]
HEADING = re.compile(r"# (.+)\n+> (.+)\n*")


class About(NamedTuple):
    """What a notebook says of itself: its title, the line under that, and the module that it exports, if any."""

    title: str
    subtitle: str
    module: str | None


def notebooks() -> list[Path]:
    """Every notebook, in the order of its name."""
    return sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


def sources(path: Path, kind: str) -> list[str]:
    """The text of a notebook's cells of one `kind`, "code" or "markdown"."""
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == kind]


def about(path: Path) -> About:
    if not (heading := HEADING.match(sources(path, "markdown")[0])):
        raise ValueError(f"{path} must begin with '# Title' and, under that, '> One line about it'.")
    exported = re.search(r"^# ?\| *default_exp +(\S+)", "\n".join(sources(path, "code")), re.MULTILINE)
    return About(heading[1], heading[2], exported and f"imp_nb.{exported[1]}".removesuffix(".__init__"))
