"""The page that `--html` writes."""

import json
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import stickle

from . import models
from .models import check, sample

HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">&amp;"


@pytest.fixture
def report():
    model = models.underflowing()
    model.graph.node[3].name = HOSTILE
    model.graph.node[-1].output[0] = model.graph.output[0].name = f"output {HOSTILE}"
    return check(model, sample(), html="report.html", max_flips=0, save_placement="<b>.json")


class Outline(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_stands_alone_and_names_stay_text(report):
    page = Outline("report.html")
    assert page.tags.count("script") == 1 and "img" not in page.tags
    assert page.links and all(link.startswith("#") for link in page.links)
    assert HOSTILE in page.texts and "FAIL" in page.texts
    assert page.tags.count("circle") == len(report["nodes"])


def test_a_name_that_is_no_text():
    Path("raw.onnx").write_bytes(
        models.overflowing().SerializeToString().replace(b"large", b"l\xff\xc3ge")
    )
    options = {"placement": "all", "html": "report.html", "save_placement": "p.json"}
    stickle.check("raw.onnx", sample(), nnpa="z16", **options)
    assert "l\ufffd\ufffdge" in Outline("report.html").texts
    assert stickle.check("raw.onnx", sample(), nnpa="z16", placement="p.json")


# Runs after the page's own script, and leaves what it saw in the document.
INSPECTION = """<script>
const column = number => [...document.querySelectorAll(`#nodes tbody td:nth-child(${number})`)]
  .map(cell => cell.textContent);
const sortBy = title => {
  [...document.querySelectorAll("#nodes button")].find(b => b.textContent === title).click();
  return column(2);
};
const seen = {
  title: document.title,
  fault: document.getElementById("fault").textContent,
  chartWidth: document.querySelector("#chart polyline").getBoundingClientRect().width,
  overflows: document.documentElement.scrollWidth > innerWidth,
  descending: sortBy("own"),
  ascending: sortBy("own"),
  byName: sortBy("node"),
};
document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen)) + "SEEN";
</script>"""


@pytest.mark.slow
def test_the_page_in_a_browser(report, tmp_path):
    from urllib.parse import unquote

    page = tmp_path / "inspected.html"
    page.write_text(Path("report.html").read_text() + INSPECTION)
    # Chromium's sandbox refuses to start as root, as in most containers. The page needs no network.
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--disable-gpu"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    flags += [f"--user-data-dir={tmp_path}/profile", "--window-size=1280,800", "--dump-dom"]
    result = subprocess.run(
        ["chromium", *flags, page.as_uri()], capture_output=True, text=True, timeout=300, check=True
    )
    seen = json.loads(unquote(re.search("<body>SEEN(.*)SEEN", result.stdout)[1]))

    assert seen["title"].startswith("model.onnx") and seen["fault"] == f"MatMul '{HOSTILE}'"
    assert seen["chartWidth"] > 500 and not seen["overflows"]
    ascending = [n["name"] for n in sorted(report["nodes"], key=lambda node: node["own_error"])]
    assert seen["ascending"] == ascending and seen["descending"] == ascending[::-1]
    assert seen["byName"] == sorted(ascending)
