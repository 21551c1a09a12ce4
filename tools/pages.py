"""Copy the notebooks into `_proc/` as pages for Quarto, beside the API reference. No cell is run.

`nbdev_docs` would name a page without its notebook's number, and several notebooks differ only in that.
"""

import ast
import re
import shutil
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode

from tools import NBS, ROOT, notebooks, reference

STAGE = ROOT / "_proc"
NBDEV_DIRECTIVE = re.compile(r"^# ?\| *(exports?|hide|default_exp)\b *(\S*)\n?", re.MULTILINE)


def front_matter(**fields: object) -> str:
    return f"---\n{yaml.safe_dump(fields, allow_unicode=True)}---\n"


def _shown_source(source: str) -> str | None:
    """A code cell as the site shows it. `exports` is open, `export` is folded, and set-up is left out."""
    found = NBDEV_DIRECTIVE.search(source)
    directive, code = found and found[1], NBDEV_DIRECTIVE.sub("", source)
    if directive in ("hide", "default_exp"):
        return None
    if directive is None:
        return code
    body = [node for node in ast.parse(code).body if not isinstance(node, ast.Import | ast.ImportFrom | ast.If)]
    if directive == "export" and not body:
        return None
    names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names = [name for name in names if not name.startswith("_")] or names
    summary = "Source" + (" of " + ", ".join(f"`{name}`" for name in names) if names else "")
    return f'#| code-fold: {"show" if directive == "exports" else "true"}\n#| code-summary: "{summary}"\n{code}'


def _inline_html(output: NotebookNode) -> None:
    """Quarto answers any HTML output by loading jQuery and RequireJS from the web, but not HTML inside markdown."""
    data = output.get("data", {})
    if "text/html" in data:
        output["data"] = {"text/markdown": f"````{{=html}}\n{data['text/html']}\n````"}


def page(path: Path, order: int) -> tuple[NotebookNode, reference.Home | None]:
    """The page for the notebook at `path`, and the module that it exports."""
    notebook = nbformat.read(path, as_version=4)
    first = notebook.cells[0]
    if not (top := re.match(r"# (.+)\n+> (.+)\n*", first.source)):
        raise ValueError(f"{path.name} must begin with '# Title' and, under that, '> One line about it'.")
    first.source = first.source[top.end() :]
    head = nbformat.v4.new_raw_cell(front_matter(title=top[1], subtitle=top[2], order=order))

    cells, home = [head], None
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and path.parent == NBS:  # files outside nbs/ are not on the site
            cell.source = re.sub(r"\[([^\]]+)\]\(\.\./[^)]+\)", r"\1", cell.source)
        elif cell.cell_type == "code":
            if exported := re.search(r"^# ?\| *default_exp +(\S+)", cell.source, re.MULTILINE):
                home = reference.Home(
                    f"imp_nb.{exported[1]}".removesuffix(".__init__"), str(path.relative_to(NBS)), *top.groups()
                )
            cell.source = _shown_source(cell.source)
            for output in cell.outputs:
                _inline_html(output)
        cells += [cell] if cell.source else []
    if home:
        cells.append(nbformat.v4.new_markdown_cell(f"[This notebook exports `{home.module}`.]{{.exports}}"))
    notebook.cells = cells
    return notebook, home


def stage() -> None:
    """Fill `_proc/` afresh."""
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(NBS, STAGE, ignore=shutil.ignore_patterns("*.ipynb", ".*"))
    homes = {}
    for order, path in enumerate(notebooks()):
        notebook, home = page(path, order)
        nbformat.write(notebook, STAGE / path.relative_to(NBS))
        homes |= {home.module: home} if home else {}
    (STAGE / "reference").mkdir()
    for order, (name, title, text) in enumerate(reference.pages(homes)):
        (STAGE / f"reference/{name}.qmd").write_text(front_matter(title=title, order=order) + text, encoding="utf-8")


if __name__ == "__main__":
    stage()
