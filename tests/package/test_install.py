"""Installed as users would, outside the checkout and without nbdev, the README's examples print what it shows.

Run by `make test-install`. The wheel is built from the working tree; the git URL gives the last commit.
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.skipif(not os.environ.get("INSTALL_TESTS"), reason="downloads: run `make test-install`")

STANDS_ALONE = """
import importlib, importlib.resources, importlib.util, pkgutil, sys
import imp_nb
assert imp_nb.__file__.startswith(sys.prefix) and importlib.resources.files(imp_nb).joinpath("py.typed").is_file()
assert not any(map(importlib.util.find_spec, ["nbdev", "fastcore", "dask", "tools"]))
for module in pkgutil.walk_packages(imp_nb.__path__, "imp_nb."):
    importlib.import_module(module.name)
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)  # by way of the source archive
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_readme_runs_after_install(source, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "--quiet", source(tmp_path), cwd=tmp_path)
    run(python, "-c", STANDS_ALONE, cwd=tmp_path)

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", readme, re.DOTALL)
    assert len(examples) >= 2
    for code, shown in examples:
        assert run(python, "-X", "utf8", "-c", code, cwd=tmp_path).split() == shown.split()
