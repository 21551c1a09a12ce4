"""Every notebook runs from top to bottom in a fresh kernel, and has saved outputs for the site to show."""

import nbformat
import pytest

from tools import notebooks
from tools.outputs import run


def cells_with_results(notebook):
    """Warnings and progress bars come and go, so they do not count."""
    return {
        number
        for number, cell in enumerate(notebook.cells)
        for output in cell.get("outputs", ())
        if output.get("name") == "stdout" or "execution_count" in output or "image/png" in output.get("data", ())
    }


@pytest.mark.parametrize("path", notebooks(), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_notebook_runs(path):
    unsaved = cells_with_results(run(path)) - cells_with_results(nbformat.read(path, as_version=4))
    assert not unsaved, f"Cells {sorted(unsaved)} have no saved output. Run `make outputs NB={path}`."
