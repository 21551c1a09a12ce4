"""Write `imp_nb/` and `README.md` from the notebooks. With `--check`, only say what is out of step."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from tools import ROOT


def from_the_top(markdown: str) -> str:
    """`markdown` from nbs/, with its links made to work from the top of the repository."""
    return re.sub(r"\]\((?![a-z]+:|#)", "](nbs/", markdown).replace("](nbs/../", "](")


def readme(index: Path) -> str:
    """The `index` notebook as markdown."""
    parts = ["<!-- Written by `make export` from nbs/index.ipynb. Edit that. -->"]
    for cell in nbformat.read(index, as_version=4).cells:
        if cell.cell_type == "markdown":
            parts.append(from_the_top(cell.source))
        elif not re.match(r"# ?\| hide", cell.source):
            if not re.search(r"^# ?\| echo: false", cell.source, re.MULTILINE):
                parts.append(f"```python\n{cell.source}\n```")
            for output in cell.outputs:
                data = output.get("data") or {"text/plain": output["text"]}
                plain = f"```text\n{data['text/plain'].rstrip()}\n```"
                parts.append(from_the_top(data["text/markdown"]) if "text/markdown" in data else plain)
    return "\n\n".join(parts) + "\n"


def _modules(root: Path) -> dict[Path, str]:
    """The text of each module. nbdev's index of symbols serves only `nbdev_docs`, so it is not kept."""
    paths = [path for path in (root / "imp_nb").rglob("*.py") if path.name != "_modidx.py"]
    return {path.relative_to(root): path.read_text(encoding="utf-8") for path in paths}


def generated(root: Path) -> dict[Path, str]:
    """The text of every generated file. nbdev exports into an empty folder, so that it leaves no orphan."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copy(root / "settings.ini", scratch)
        shutil.copytree(root / "nbs", scratch / "nbs")
        export = "from nbdev.doclinks import nbdev_export; nbdev_export.__wrapped__()"
        subprocess.run([sys.executable, "-c", export], cwd=scratch, check=True)
        return _modules(scratch) | {Path("README.md"): readme(root / "nbs/index.ipynb")}


def out_of_step(root: Path) -> dict[Path, str | None]:
    """The right text of each file that has another, or None for a module that no notebook exports."""
    wanted = generated(root)
    found = _modules(root) | {Path(path.name): path.read_text(encoding="utf-8") for path in root.glob("README.md")}
    return {path: wanted.get(path) for path in sorted(wanted | found) if wanted.get(path) != found.get(path)}


def export(root: Path) -> None:
    """Touch only the files that change, since numba recompiles a module whenever it is written."""
    for path, text in out_of_step(root).items():
        print("removed" if text is None else "wrote", path)
        if text is None:
            (root / path).unlink()
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if "--check" not in sys.argv:
        export(ROOT)
    elif stale := out_of_step(ROOT):
        sys.exit("\n  ".join(["These are out of step with the notebooks. Run `make export`.", *map(str, stale)]))
    else:
        print("imp_nb/ and README.md are in step with the notebooks.")
