"""Copy the notebooks into `_proc/` as pages for Quarto, beside the API reference and the sidebar. No cell is run.

`nbdev_docs` would name a page without its notebook's number, and would hide the imports that copied code needs.
"""

import ast
import re
import shutil
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from tools import COURSE, HEADING, NBS, ROOT, about, notebooks, reference

STAGE = ROOT / "_proc"
NBDEV_DIRECTIVE = re.compile(r"^# ?\| *(exports?|hide|default_exp)\b *(\S*)\n?", re.MULTILINE)


def _shown_source(source: str, is_lesson: bool) -> str | None:
    """A code cell as the site shows it. `exports` is open, and `export` is folded, except for a lesson's imports."""
    found = NBDEV_DIRECTIVE.search(source)
    directive, code = found and found[1], NBDEV_DIRECTIVE.sub("", source)
    if directive in ("hide", "default_exp"):
        return None
    if directive is None:
        return code
    body = [node for node in ast.parse(code).body if not isinstance(node, ast.Import | ast.ImportFrom | ast.If)]
    if is_lesson and not body:
        return code
    names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names = [name for name in names if not name.startswith("_")] or names
    summary = "Source of " + ", ".join(f"`{name}`" for name in names) if names else "Source" if body else "Imports"
    return f'#| code-fold: {"show" if directive == "exports" else "true"}\n#| code-summary: "{summary}"\n{code}'


def _inline_html(output: NotebookNode) -> None:
    """Quarto answers any HTML output by loading jQuery and RequireJS from the web, but not HTML inside markdown."""
    data = output.get("data", {})
    if "text/html" in data:
        output["data"] = {"text/markdown": f"````{{=html}}\n{data['text/html']}\n````"}


def _without_outside_links(text: str, folder: Path) -> str:
    """`text` with each link to a file outside nbs/ reduced to its words, since such files are not on the site."""

    def kept(link: re.Match) -> str:
        return link[0] if (folder / link[2]).resolve().is_relative_to(NBS) else link[1]

    return re.sub(r"\[([^\]]+)\]\((\.\./[^)]+)\)", kept, text)


def page(path: Path) -> NotebookNode:
    """The page for the notebook at `path`."""
    notebook, (title, subtitle, module) = nbformat.read(path, as_version=4), about(path)
    notebook.cells[0].source = HEADING.sub("", notebook.cells[0].source, count=1)
    front_matter = yaml.safe_dump({"title": title, "subtitle": subtitle}, allow_unicode=True)
    cells = [nbformat.v4.new_raw_cell(f"---\n{front_matter}---\n")]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _without_outside_links(cell.source, path.parent)
        elif cell.cell_type == "code":
            cell.source = _shown_source(cell.source, path in COURSE)
            for output in cell.outputs:
                _inline_html(output)
        cells += [cell] if cell.source else []
    if module:
        cells.append(nbformat.v4.new_markdown_cell(f"[This notebook exports `{module}`.]{{.exports}}"))
    notebook.cells = cells
    return notebook


def sidebar(reference_section: dict) -> list[dict]:
    """The course, the tutorials, the reference and the results, and then each numbered folder under its overview."""

    def entry(number: object, path: Path) -> dict:
        return {"text": f"{number}\N{EN SPACE}{about(path).title}", "href": path.relative_to(NBS).as_posix()}

    def in_order(title: str, paths: list[Path]) -> dict:
        return {"section": title, "contents": [entry(number, path) for number, path in enumerate(paths, 1)]}

    def inside(folder: Path) -> list[Path]:
        return [path for path in notebooks() if path.parent == folder]

    parts = []
    for folder in sorted(NBS.glob("[0-9]*/")):
        overview, *rest = inside(folder)
        head = entry(number := int(folder.name[:2]), overview)
        contents = [entry(f"{number}.{int(path.name[:2])}", path) for path in rest]
        parts.append({"section": head["text"], "href": head["href"], "contents": contents})
    return [
        {"text": "Home", "href": "index.ipynb"},
        in_order("The course", COURSE),
        in_order("Tutorials", inside(NBS / "tutorials")),
        reference_section,
        in_order("Results", inside(NBS / "results")),
        {"text": "---"},
        *parts,
    ]


def stage() -> None:
    """Fill `_proc/` afresh."""
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(NBS, STAGE, ignore=shutil.ignore_patterns("*.ipynb", ".*", "__pycache__"))
    shutil.copytree(ROOT / "tools/site", STAGE, dirs_exist_ok=True)
    for path in notebooks():
        nbformat.write(page(path), STAGE / path.relative_to(NBS))
    settings = yaml.safe_load((ROOT / "_quarto.yml").read_bytes())
    del settings["quartodoc"]
    settings["website"]["sidebar"]["contents"] = sidebar(reference.write(STAGE))
    (STAGE / "_quarto.yml").write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")


if __name__ == "__main__":
    stage()
