"""R's dagitty as a reference, for the tests and benchmarks that find it installed."""

import json
import shutil
import subprocess
from functools import cache

import pytest

_SCRIPT = """
suppressMessages({{library(dagitty); library(jsonlite)}})
sets <- function(found) unname(lapply(found, function(set) I(as.character(set))))
answer <- function(text) tryCatch({{ g <- dagitty(text); {body} }}, error = function(e) NA)
cat(toJSON(lapply(fromJSON(readLines(file("stdin"))), answer), auto_unbox = TRUE, digits = NA))
"""


@cache
def is_installed():
    command = ["Rscript", "-e", "library(dagitty); library(jsonlite)"]
    return bool(shutil.which("Rscript")) and not subprocess.run(command, capture_output=True).returncode


def ask_dagitty(body, texts, timeout=None):
    """The value of the R code `body` for the graph `g` of each text; None where dagitty raises an error."""
    if not is_installed():
        pytest.skip("needs R with the packages dagitty and jsonlite")
    command = ["Rscript", "-e", _SCRIPT.format(body=body)]
    run = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True, check=True, timeout=timeout)
    return json.loads(run.stdout)
