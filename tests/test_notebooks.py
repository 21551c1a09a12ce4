"""Every notebook runs from top to bottom in a fresh kernel."""

import pytest

from tools import notebooks
from tools.outputs import run


@pytest.mark.parametrize("path", notebooks(), ids=lambda path: path.stem)
def test_notebook_runs(path):
    run(path)
