"""Put the API reference first in the built site's search.

Quarto ranks a passage by how closely its page's title and its own heading match the query. A notebook can match a
public name in one of the two, so each entry of the reference is made to match in both.
"""

import json
from pathlib import Path

from tools import ROOT


def promoted(entry: dict) -> dict:
    """An `entry` of Quarto's index. In the reference, a method is titled `Class.method`, and a class heads itself."""
    page, _, anchor = entry["href"].partition("#")
    if not page.startswith("reference/"):
        return entry
    if anchor.startswith("imp_nb."):
        return entry | {"title": f"{entry['title']}.{entry['section']}"}
    if anchor:
        return entry
    # Without an anchor, the top of a page would be listed above any better match further down it.
    return entry | {"section": entry["title"], "href": f"{page}#title-block-header"}


def promote_reference(index: Path) -> None:
    index.write_text(json.dumps([promoted(entry) for entry in json.loads(index.read_bytes())]), encoding="utf-8")


if __name__ == "__main__":
    promote_reference(ROOT / "_docs/search.json")
