from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

from tests.browser import PHONE, page  # noqa: F401
from tests.reports.by_hand import data_arguments, model_arguments
from textmill.reports.data_report import data_report
from textmill.reports.model_report import model_report

MARKUP = '"><b id=x>&amp;</b>'
ARABIC = "RT @news: وصل الطرد متأخرا جدا اليوم"


@pytest.fixture(scope="module")
def files():
    labels = [MARKUP, "سياسة", "bell\x07\x00\ufffe" + "long" * 40]
    rows = range(90)
    frame = {
        "text": [f"{ARABIC} {MARKUP} كلمة{row % 3} {row // 2}" for row in rows] + [ARABIC] * 2,
        "label": [labels[row % 3 if row % 7 else 0] for row in rows] + labels[:2],
        MARKUP: [*rows, 0, 0],
        "kind": [MARKUP, "\x1b[31m"] * 46,
    }
    keys = {"text": "text", "feature": [MARKUP], "slices": ["kind", MARKUP]}
    model, data = model_arguments(frame, **keys), data_arguments(frame, **keys)
    aside = pd.DataFrame({"row": [4], "reason": [MARKUP], MARKUP: ["\x00"]})
    validation = replace(data["validation"], set_aside=aside, notes=[MARKUP])
    data_page = data_report(**data | {"name": MARKUP, "validation": validation})
    return model_report(**model) | {"data.html": data_page}


@pytest.mark.parametrize("name", ["report.html", "data.html"])
def test_a_report_is_inert_offline_and_fits_a_phone(page, files, name):  # noqa: F811
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size(PHONE)
    page.set_content(files[name])
    assert not requests
    assert page.locator("script, link, img, a, b, #x").count() == 0
    assert MARKUP in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("#slices .card").evaluate_all(
        "cards => cards.every(card => card.scrollWidth <= card.clientWidth)"
    )
    assert page.locator("td.text").first.evaluate("e => getComputedStyle(e).direction") == "rtl"
    if name == "report.html":
        captions = page.locator("#suspects tr:visible").first.locator("td")
        shown = captions.evaluate_all("x => x.map(e => getComputedStyle(e, '::before').content)")
        assert "The model says" in str(shown)

    def background(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    assert background("light") != background("dark")

    page.set_content("<iframe sandbox></iframe>")
    page.locator("iframe").evaluate("(frame, html) => { frame.srcdoc = html }", files[name])
    assert page.frame_locator("iframe").locator("svg").first.bounding_box()["width"] > 100


def test_labels_stay_text_in_the_svg_files(files):
    for name in ("confusion-matrix.svg", "roc.svg", "precision-recall.svg"):
        text = "".join(ElementTree.fromstring(files[name].encode()).itertext())
        assert MARKUP in text
        assert "سياسة" in text
