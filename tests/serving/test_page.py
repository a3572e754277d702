# ruff: noqa: F811
from playwright.sync_api import expect

from tests.browser import PHONE, page  # noqa: F401
from tests.serving.running import ODD_LABELS

expect.set_options(timeout=20_000)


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
    page.get_by_label("time").fill("soon")
    expect(page.get_by_role("alert")).to_contain_text("'soon'")
    page.get_by_label("time").fill("6")
    expect(page.locator("#labels")).to_contain_text("urgent")

    page.set_viewport_size(PHONE)
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("min_confidence", exact=True).first).to_be_visible()
    assert fits_the_screen(page)
    assert all(url.startswith(server.url) for url in fetched)


def test_on_a_phone_arabic_runs_right_to_left_and_markup_stays_text(server, page):
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    page.get_by_label("Model").select_option("odd")
    page.locator("textarea").fill(ODD_LABELS["رياضة"])
    expect(page.locator("#labels")).to_have_text("رياضة")
    for selector in ("textarea", "#marked", "#reasons"):
        expect(page.locator(selector)).to_have_css("direction", "rtl")

    page.locator("textarea").fill("markup script injection <img/src=x> " + "z" * 300)
    expect(page.locator("#labels")).to_contain_text("<img src=x")
    expect(page.locator("#marked")).to_contain_text("<img/src=x>")
    expect(page.locator("img")).to_have_count(0)
    assert fits_the_screen(page)
