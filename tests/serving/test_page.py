# ruff: noqa: F811
import signal

import pytest
from playwright.sync_api import expect

from tests.browser import PHONE, page  # noqa: F401
from tests.models_by_hand import fit_model
from tests.serving.conftest import use_store
from tests.serving.running import ODD_LABELS, eventually, register, running
from textmill.data.inputs import Inputs

expect.set_options(timeout=20_000)
KEY = "a-key"
TOPICS = [f"topic{n}" for n in range(12)]


@pytest.fixture(scope="module")
def posts(serving_registry):
    """A server with a key. Version 1 reads a text alone, and version 2 reads other columns."""
    labels = TOPICS * 4
    rows = [
        {"post": f"about {name}", "hashtags": name, "day": f"2024-01-{n % 28 + 1}", "plan": "a"}
        for n, name in enumerate(labels)
    ]
    inputs = Inputs(["post"], {"hashtags": "list", "day": "date", "plan": "category"})
    with pytest.MonkeyPatch.context() as patch:
        use_store(patch, serving_registry.store.home)
        register(serving_registry, "posts", fit_model([row["post"] for row in rows], labels))
        register(serving_registry, "posts", fit_model(rows, labels, inputs))
    with running(serving_registry, ["posts"], {"TEXTMILL_API_KEY": KEY}) as server:
        yield server


def unlock(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Unlock").click()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_typing_shows_the_label_scores_and_words_with_nothing_from_outside(server, page):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(server.url)
    page.locator("textarea").fill("I was charged twice on my card")
    expect(page.locator("#labels")).to_have_text("billing")
    expect(page.locator(".score")).to_have_count(6)
    expect(page.locator("#marked mark.for", has_text="charged")).to_be_visible()

    page.get_by_label("Model").select_option("tickets/1")
    page.get_by_text("Other columns").click()
    page.get_by_label("time").fill("6")
    expect(page.locator("#labels")).to_contain_text("urgent")
    expect(page.locator("#decision")).to_contain_text("its own threshold")
    expect(page.locator("#scores .ticked")).to_have_count(7)
    page.get_by_role("button", name="returns").click()
    expect(page.locator("#explained")).to_have_text("returns")
    expect(page.locator("#marked mark.against", has_text="charged")).to_be_visible()

    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("min_confidence", exact=True).first).to_be_visible()
    named = page.locator("section", has_text="/models/{name}/predict")
    named.get_by_label("Example").select_option("tickets/1")
    expect(named.locator("pre").first).to_contain_text("/models/tickets/1/predict")
    named.get_by_role("button", name="Send").click()
    expect(named.get_by_role("status")).to_contain_text('"labels"')
    assert fits_the_screen(page)
    assert all(url.startswith(server.url) for url in fetched)


def test_on_a_phone_arabic_runs_right_to_left_and_markup_stays_text(server, page):
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    page.get_by_label("Model").select_option("odd")
    page.locator("textarea").fill(f"RT @news: {ODD_LABELS['رياضة']}")
    expect(page.locator("#labels")).to_have_text("رياضة")
    for selector in ("textarea", "#marked", "#reasons"):
        expect(page.locator(selector)).to_have_css("direction", "rtl")

    page.locator("textarea").fill("markup script injection <img/src=x> " + "z" * 300)
    expect(page.locator("#labels")).to_contain_text("<img src=x")
    expect(page.locator("#marked")).to_contain_text("<img/src=x>")
    expect(page.locator("img")).to_have_count(0)
    assert fits_the_screen(page)


def test_other_columns_keep_their_guesses_and_a_bad_value_is_shown_when_it_is_whole(posts, page):
    page.set_viewport_size({"width": 360, "height": 400})  # what a phone's keyboard leaves
    page.goto(posts.url)
    unlock(page)
    page.locator("textarea").fill("about #topic3")
    expect(page.locator("#labels")).to_have_text("topic3")
    expect(page.locator(".score:visible")).to_have_count(8)
    page.get_by_role("button", name="8 of 12 scores").click()
    expect(page.locator(".score:visible")).to_have_count(12)

    scores = page.locator("#scores").inner_text()
    page.get_by_text("Other columns").click()
    with page.expect_response("**/predict"):
        page.get_by_label("plan").fill("unknown")
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    assert page.locator("#scores").inner_text() == scores

    page.get_by_label("day").fill("01/02/2024")
    expect(page.locator("#hint")).to_contain_text("Waiting for the rest")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("'01/02/2024'")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("day")).to_have_attribute("aria-invalid", "true")


def test_the_page_follows_the_champion_and_outlasts_faults(posts, registry, page):
    assert "hashtags" not in posts.http.get("/openapi.json").text
    alert, key = page.get_by_role("alert"), {"X-API-Key": KEY}
    page.goto(posts.url)
    unlock(page, f"“{KEY}”")
    expect(alert).to_contain_text("cannot hold the character “")
    unlock(page, "wrong")
    expect(alert).to_have_text("That key is not right.")
    unlock(page)
    page.get_by_label("post", exact=True).fill("about topic5")

    registry.rollback("posts")
    expect(page.locator("#version")).to_have_text("version 1")
    expect(page.get_by_label("text", exact=True)).to_have_value("about topic5")
    expect(page.locator("#more")).to_be_hidden()
    expect(page.locator("#labels")).to_have_text("topic5")
    registry.promote("posts", 2, automatic=False)
    expect(page.locator("#more")).to_be_visible()

    posts.process.send_signal(signal.SIGSTOP)
    try:
        page.locator("textarea").fill("about #topic7")
        expect(page.locator("#result")).to_be_hidden()
    finally:
        posts.process.send_signal(signal.SIGCONT)
    expect(page.locator("#labels")).to_have_text("topic7")

    page.route("**/*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    expect(alert).to_contain_text("A proxy answered with status 502")
    page.unroute("**/*")
    expect(page.locator("#result")).to_be_visible()
    expect(alert).to_be_hidden()

    page.get_by_role("link", name="API").click()
    unlock(page)
    expect(page.locator("#unlock")).to_be_hidden()
    page.get_by_role("button", name="Send").first.click()
    expect(page.get_by_role("status").first).to_contain_text("Status 200")

    registry.promote("posts", 1, automatic=False)
    eventually(lambda: posts.http.get("/models", headers=key).json()[0]["version"] == 1)
    page.go_back()
    unlock(page)
    expect(page.locator("#version")).to_have_text("version 1")
    registry.promote("posts", 2, automatic=False)
