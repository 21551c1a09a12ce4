"""Fail unless the README's figures are those of the stored results.

No figure is typed into the README. A cell of nbs/index.ipynb computes them from benchmarks/results/ and leaves them in
`results`, as markdown. This runs that cell again, and looks for its text in the README.
"""

import sys
from contextlib import chdir
from pathlib import Path

from tools import ROOT, sources
from tools.export import from_the_top


def stale_figures(root: Path) -> list[str]:
    """The lines that the stored results give, and that the README under `root` lacks."""
    [cell] = [cell for cell in sources(root / "nbs/index.ipynb", "code") if "#| label: figures" in cell]
    with chdir(root / "nbs"):
        exec(cell, names := {})
    shown = (root / "README.md").read_text(encoding="utf-8").splitlines()
    return [line for line in from_the_top(names["results"]).splitlines() if line not in shown]


if __name__ == "__main__":
    if stale := stale_figures(ROOT):
        sys.exit("\n".join(["The README should say this. Run `make outputs export NB=nbs/index.ipynb`.", *stale]))
    print("The README's figures are those of the stored results.")
