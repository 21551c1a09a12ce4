"""The widgets in JupyterLab against a live kernel, and the built site, in Chromium. Run by `make test-browser`.

Set CHROMIUM if the browser is not on the PATH as `chromium`. Screenshots are left in build/screenshots.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

if not os.environ.get("BROWSER_TESTS"):
    pytest.skip("needs Chromium and Quarto: run `make test-browser`", allow_module_level=True)

import nbformat
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
SITE, SCREENSHOTS = ROOT / "_docs", ROOT / "build/screenshots"
PATIENCE = 180  # seconds; a first call compiles the search
SET_UP = """
from imp_nb import IMPRegressor, PathModel, widgets
from imp_nb.datasets import load_flights
def rows(table, environment):
    return table[["distance", "gate_to_gate", "hour"]], table["air_time"], table[environment]
flights = load_flights()
summer, autumn = flights[flights["month"].between(4, 9)], flights[flights["month"] >= 10]
"""
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert path, "Chromium was not found. Install it, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that can reach only this machine's loopback address and files. What else it asks for is in `refused`."""
    context = browser.new_context(viewport={"width": 1400, "height": 1000})
    context.set_default_timeout(1000 * PATIENCE)
    page = context.new_page()
    page.refused = []
    outside = re.compile(r"^https?://(?!127\.0\.0\.1:)")
    context.route(outside, lambda route: (page.refused.append(route.request.url), route.abort()))
    yield page
    context.close()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A JupyterLab server on loopback with settings of its own: its folder, address and token."""
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex(16)
    homes = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | dict.fromkeys(homes, str(folder / ".home")) | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--expose-app-in-browser", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not list(folder.glob(".home/jpserver-*-open.html")):  # written once the server's details are
                assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start."
                time.sleep(0.2)
            yield folder, json.loads(next(folder.glob(".home/jpserver-*.json")).read_text())["url"], token
        finally:
            server.terminate()


@pytest.fixture
def show(lab, page, request):
    """Runs code in a new notebook and returns the widget that it displays."""
    folder, url, token = lab
    name, output = request.node.name, page.locator(".jp-OutputArea-output .widget-vbox")

    def show(code):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SET_UP + code)], metadata=kernel)
        nbformat.write(notebook, folder / f"{name}.ipynb")
        page.goto(f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'")
        page.evaluate("jupyterapp.restored.then(() => void jupyterapp.commands.execute('notebook:run-all-cells'))")
        expect(output.or_(page.locator("[data-mime-type='application/vnd.jupyter.error']"))).to_be_visible()
        expect(output.locator("img")).to_have_js_property("complete", True, timeout=10_000)
        return output

    yield show
    if output.count():
        output.screenshot(path=SCREENSHOTS / f"{name}.png")


def redrawn(widget, action):
    """Do `action`, and wait for a new picture and new words. Returns the numbers in the last sentence on show."""
    picture, words = widget.locator("img"), widget.locator(".widget-html").last
    old_picture, old_words = picture.get_attribute("src"), words.text_content()
    action()
    expect(picture).not_to_have_attribute("src", old_picture)
    expect(words).not_to_have_text(old_words)
    expect(widget).not_to_contain_text("Working")
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", words.text_content())]


def drag(page, widget, description, fraction):
    """Drag a slider's handle to this `fraction` of its track."""
    slider = widget.locator(".widget-slider", has_text=description)
    slider.locator(".noUi-handle").hover()
    track = slider.locator(".noUi-base").bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + fraction * track["width"], track["y"], steps=5)
    page.mouse.up()


def test_intervention(page, show):
    widget = show("widgets.explore_intervention()")
    matching, pooled = redrawn(widget, lambda: drag(page, widget, "Effect of X₁", 1))
    assert matching < 1 < 3 < pooled
    assert redrawn(widget, lambda: drag(page, widget, "Effect of Y", 0.25))[0] > 3
    expect(widget).to_contain_text("No match is exact")
    redrawn(widget, lambda: widget.get_by_label("Method").select_option("imp"))


def test_bandwidth(page, show):
    widget = show("widgets.explore_bandwidth(rows(summer, 'date'), rows(autumn, 'date'))")
    wide, bandwidth, _, pooled = redrawn(widget, lambda: drag(page, widget, "Bandwidth", 1))
    assert bandwidth == 1
    narrow, bandwidth, *_ = redrawn(widget, lambda: drag(page, widget, "Bandwidth", 1 / 11))
    assert bandwidth == 0.01 and narrow < wide and narrow < pooled


def test_relations(show):
    widget = show("""
from imp_nb.simulate import simulate
data = simulate("7-A2", seed=1, n_predictors=5)
widgets.browse_relations(IMPRegressor("imp").fit(data.X, data.y, data.environment), data.X, data.y, data.environment)
""")
    expect(widget).to_contain_text("Relation 1 of")
    relation = widget.get_by_label("Relation")
    assert redrawn(widget, lambda: relation.select_option(index=1))[0] == 2
    expect(widget).to_contain_text(relation.input_value().removeprefix("2. "))


def test_diagram(show):
    widget = show("widgets.edit_diagram(PathModel.from_lavaan('x ~ z1 + z2; y ~ x; x ~~ y'))")

    def press(button, one, other):
        widget.get_by_label("From").fill(one)
        widget.get_by_label("To", exact=True).fill(other)
        widget.get_by_role("button", name=button).click()

    expect(widget).to_contain_text("1 constraint")
    redrawn(widget, lambda: press("Add", "z1", "y"))
    expect(widget).to_contain_text("nothing to test")
    redrawn(widget, lambda: press("Remove", "z2", "x"))
    expect(widget).to_contain_text("x → y is now unidentified")
    press("Remove", "z2", "x")
    expect(widget).to_contain_text("has no edge z2 → x")
    redrawn(widget, widget.get_by_role("button", name="Undo").click)
    expect(widget).to_contain_text("4 edges: 4 identified")
    redrawn(widget, lambda: press("Add", "<b>$w$</b>", "y"))
    expect(widget).to_contain_text("Added <b>$w$</b> → y.")


def test_every_page_reads_from_disk_and_fits_its_window(page):
    faults = []
    for path in sorted(SITE.rglob("*.html")):
        page.goto(path.as_uri())
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append(f"{path.name} is wider than the window")
        if page.evaluate("[...document.images].some(image => !image.naturalWidth)"):
            faults.append(f"{path.name} has a broken picture")
    assert not faults and not page.refused


def test_search_finds_the_reference_and_maths_is_typeset(page):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SITE)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/02_matching/02_lmmse_matching.html")
            expect(page.locator("math[display=block]").first).to_be_visible()
            page.locator("#quarto-search input").fill("from_dagitty")
            page.locator(".aa-Panel a[href*='reference/PathModel']").first.click()
            expect(page.locator("h1.title:visible")).to_have_text("PathModel")
        finally:
            server.shutdown()
    assert not page.refused
