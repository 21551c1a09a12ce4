"""Print each lower bound of `settings.ini` as an exact version, for pip's `--constraint`."""

import re
from configparser import ConfigParser

from tools import ROOT

if __name__ == "__main__":
    parser = ConfigParser()
    parser.read(ROOT / "settings.ini", encoding="utf-8")
    for requirement in f"{parser['DEFAULT']['requirements']} {parser['DEFAULT']['dask_requirements']}".split():
        print(re.sub(r"(\[.*\])?>=", "==", requirement))
