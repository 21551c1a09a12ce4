"""What the Makefile runs to turn the notebooks into modules, a README and a site. None of it is installed."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NBS = ROOT / "nbs"


def notebooks() -> list[Path]:
    """Every notebook, in the order of its name."""
    return sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
