"""Find the faults in the built site that Quarto lets pass, and the dead links in the repository's markdown."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup

from tools import NBS, ROOT, notebooks

TEX_LEFT_OVER = re.compile(r"\$\$|\$(?!\s)[^$]*[\\_^][^$]*\$")


def _link_faults(page: Path, soup: BeautifulSoup, anchors: dict[Path, set[str]]) -> Iterator[str]:
    for tag in soup.select("[href], [src]"):
        address = tag.get("href") or tag.get("src") or ""
        url = urlsplit(address)
        if url.scheme or url.netloc:
            if tag.name != "a" and url.scheme != "data":
                yield f"loads {address} from the web"
            continue
        target = (page.parent / unquote(url.path)).resolve() if url.path else page
        if url.path.startswith("/") or not target.is_file():
            yield f"has a dead link to {address}"
        elif url.fragment and unquote(url.fragment) not in anchors.get(target, ()):
            yield f"links to {address}, which has no such heading"


def _text_faults(soup: BeautifulSoup) -> Iterator[str]:
    for text in soup.select_one("main").find_all(string=TEX_LEFT_OVER):
        if not text.find_parent(["pre", "code", "math", "script", "style", "td"]):
            yield f"has a formula that was not typeset: {text.strip()[:70]}"
    for output in soup.select(".cell-output-stderr, .cell-output-error"):
        if re.search(r"(?<![\w.])/\w+/\w+", output.text):
            yield f"shows a path of its author's machine: {output.text.strip()[:70]}"


def site_faults(site: Path, expected: list[Path]) -> Iterator[str]:
    """What is wrong with the pages under `site`, among which must be the `expected` ones."""
    pages = {path.resolve(): BeautifulSoup(path.read_bytes(), "html.parser") for path in sorted(site.rglob("*.html"))}
    anchors = {path: {tag["id"] for tag in soup.select("[id]")} for path, soup in pages.items()}
    sidebar = pages[(site / "index.html").resolve()].select("#quarto-sidebar .sidebar-item a[href]")
    listed = {(site / link["href"]).resolve() for link in sidebar}
    searched = {
        (site / urlsplit(item["href"]).path).resolve() for item in json.loads((site / "search.json").read_bytes())
    }

    yield from (f"{name} was not built" for name in expected if not (site / name).is_file())
    for path, soup in pages.items():
        faults = [*_link_faults(path, soup, anchors), *_text_faults(soup)]
        faults += ["is not in the sidebar of _quarto.yml"] * (path not in listed)
        faults += ["is not in the search index"] * (path not in searched)
        yield from (f"{path.relative_to(site.resolve())} {fault}" for fault in dict.fromkeys(faults))
    for sheet in site.rglob("*.css"):
        for address in re.findall(r"(?:@import|url\()\s*[\"']?(https?://[^\"')]+)", sheet.read_text(encoding="utf-8")):
            yield f"{sheet.relative_to(site)} loads {address} from the web"


def markdown_faults(folder: Path) -> Iterator[str]:
    """The links in `folder`'s markdown files to files that do not exist."""
    for file in folder.glob("*.md"):
        for target in re.findall(r"\]\((?![a-z]+:)([^)#]+)", file.read_text(encoding="utf-8")):
            if not (folder / target).exists():
                yield f"{file.name} has a dead link to {target}"


if __name__ == "__main__":
    expected = [path.relative_to(NBS).with_suffix(".html") for path in notebooks()]
    if faults := [*site_faults(ROOT / "_docs", expected), *markdown_faults(ROOT)]:
        sys.exit("\n".join(faults))
    print("The site is in _docs/. Every page is in the sidebar and the search, and no link is dead.")
