# ruff: noqa: F811
import pandas as pd
from playwright.sync_api import expect

from tests.annotation.people import wait_until_learned
from tests.browser import PHONE, page  # noqa: F401
from tests.corpus import TOPICS, corpus
from textmill.feedback.database import LabelStore

expect.set_options(timeout=20_000)
MANY = [f"topic_{number}" for number in range(300)] + ["Top_Up: adding money"]


def stored():
    return [each.labels for each in LabelStore("tickets").current()]


def press(page, key, done):
    page.keyboard.press(key)
    expect(page.locator("#done")).to_have_text(str(done))


def test_the_keyboard_labels_searches_adds_skips_and_undoes(start, serve, page, monkeypatch):
    monkeypatch.setenv("TEXTMILL_API_KEY", "sesame")
    session = start(corpus(100)[["text"]], MANY)
    wait_until_learned(session)
    url, fetched = serve(session), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(url)
    page.get_by_label("API key").fill("sesame")
    press(page, "Enter", done=0)

    expect(page.locator("#choices button")).to_have_count(9)
    second = page.locator("#choices bdi").nth(1).inner_text()
    press(page, "2", done=1)
    page.keyboard.type("money")
    press(page, "Enter", done=2)
    expect(page.locator("#reason")).to_contain_text("random")
    expect(page.locator("#choices button, .likeliest, #accept:visible")).to_have_count(0)
    page.keyboard.type("lost 2 cards")
    expect(page.locator("#matches")).to_have_text("New class: lost 2 cards")
    press(page, "Enter", done=3)
    assert stored() == [(second,), ("Top_Up",), ("lost 2 cards",)]

    skipped = page.locator("#text").inner_text()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#text")).not_to_have_text(skipped)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#text")).to_have_text(skipped)
    press(page, "Control+z", done=2)
    assert stored() == [(second,), ("Top_Up",)]
    assert all(each.startswith(url) for each in fetched)


def test_on_a_phone_a_retweet_runs_right_to_left_and_takes_several_classes(start, serve, page):
    retweet = "RT @news_desk: فاز الفريق في المباراة النهائية أمس <img/src=x>" + "ـ" * 200
    classes = ["رياضة", "<img src=x>", "politics"]
    page.set_viewport_size(PHONE)
    page.goto(serve(start(pd.DataFrame({"text": [retweet]}), classes, multilabel=True)))
    expect(page.locator("#text p")).to_have_text(retweet)
    expect(page.locator("#text p")).to_have_css("direction", "rtl")
    expect(page.locator("img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for name in [*classes, "politics"]:
        page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Save 2").click()
    expect(page.locator("#finished")).to_be_visible()
    assert stored() == [("<img src=x>", "رياضة")]
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="No class").click()
    expect(page.locator("#finished")).to_be_visible()
    assert stored() == [()]


def test_a_doubted_label_is_mended_with_a_number_or_kept_with_enter(start, serve, page):
    rows = corpus(200, vocabulary=4)
    truth = dict(zip(rows["text"], rows["label"], strict=True))
    rows.loc[:19, "label"] = [TOPICS[TOPICS.index(name) - 1] for name in rows["label"][:20]]
    page.goto(serve(start(rows, TOPICS, doubts=True)))

    right = truth[page.locator("#text p").inner_text()]
    expect(page.locator(".likeliest")).to_contain_text(right)
    press(page, str(TOPICS.index(right) + 1), done=1)
    kept = page.locator("#choices button:has(.tag) bdi").inner_text()
    press(page, "Enter", done=2)
    assert stored() == [(right,), (kept,)]
    assert {each.source for each in LabelStore("tickets").current()} == {"doubts"}
