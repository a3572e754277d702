from importlib.resources import files

from tests.browser import page  # noqa: F401
from textmill.text.direction import writing_direction

DIRECTIONS = {
    "RT @AJABreaking: عاجل | وصل الطرد": "rtl",
    "RT @a: @b @c #عاجل https://t.co/x www.example.com": "rtl",
    '"שלום" 2024 OK': "rtl",
    "iPhone جديد في الأسواق": "rtl",
    "مرحبا is how they say hello": "ltr",
    "RT @news: the parcel came": "ltr",
    "今天天气很好": "ltr",
    "٢٠٢٤ 👍": "ltr",
    "": "ltr",
}


def test_a_text_runs_the_way_of_most_of_its_words():
    assert {text: writing_direction(text) for text in DIRECTIONS} == DIRECTIONS


def test_the_pages_follow_the_same_rule(page):  # noqa: F811
    source = files("textmill.serving").joinpath("direction.js").read_text(encoding="utf-8")
    page.add_script_tag(content=f"{source}\nwindow.rule = writingDirection;", type="module")
    page.wait_for_function("window.rule !== undefined")
    assert {text: page.evaluate("text => rule(text)", text) for text in DIRECTIONS} == DIRECTIONS
