import re
import time
import unicodedata
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.nltk_data import nltk_data  # noqa: F401
from textmill.errors import InputError
from textmill.text import build_chain
from textmill.text.catalogue import STEP_NAMES

NEED_DATA = {"lemmatise", "lemmatise_by_pos", "stop_words", "word_tokens"}
HARD_TEXTS = {
    "url": "http://t.co/" + "!" * 57,
    "unended url": "http://" + "!?" * 57,
    "dotted": "a." * 4096,
    "dotted words": " ".join(f"{'a.' * 95}{number}" for number in range(40)),
    "one word": "ha" * 25_000 + "x",
    "one Arabic word": "الكتاب" * 10_000,
    "digits": "1" * 50_000,
    "spaces": "a." + " " * 50_000 + "b",
    "piled accents": "a" + "\u0301\u0323" * 100_000,
    "apostrophes": "a'" * 25_000,
}


@cache
def chain_of(*steps):
    return build_chain(steps)


def clean(text, *steps):
    return chain_of(*steps).apply([text])[0]


@pytest.fixture(params=STEP_NAMES, scope="module")
def step(request):
    if request.param in NEED_DATA:
        request.getfixturevalue("nltk_data")
    return request.param


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("lower", " ÉCOLE \n Two ", "école two"),
        ("urls", "see HTTPS://a.b/c?d=1 or www.e.f", "see urlintweet or urlintweet"),
        ("drop_urls", "awww.so see http://a.b/1", "awww.so see"),
        ("mentions", "@ann_1: write to bo@mail.org", "usermention : write to bo@mail.org"),
        ("emoticons", "at 10:30 (in 2018) (as above): x", "at 10:30 (in 2018) (as above): x"),
        ("laughter", "Haha ahahah LOOOL lmao ha lola", "laughintweet " * 4 + "ha lola"),
        ("negations", "Not can’t dont never note want", "negationintweet " * 4 + "note want"),
        ("squeeze_repeats", "soooo good 1000", "soo good 1000"),
        ("separators", "a/b(c),d don't", "a b c d don't"),
        ("letters_only", "don't b4 ❤️ f*o", "dont b fo"),
        ("drop_numbers", "b4 3.50 ٣ ok 我有3个", "ok 我有 个"),
        ("drop_punctuation", "well-made, b4_x ❤️ 👩‍💻", "well made b4 x"),
        ("drop_single_letters", "a cat I'm don't 我 है", "cat I'm don't 我 है"),
        ("drop_non_english", "plain café да b4", "plain b4"),
        ("tweet_tokens", "fish&amp;chips:-) #yum!", "fish & chips :-) #yum !"),
        ("stem", "Running, dogs", "run, dog"),
        ("stem:german", "Häuser", "haus"),
        ("arabic_normalise", "إِلَى المـــدرسةِ ﻷن", "الي المدرسه لان"),
        ("arabic_light_stem", "والكتاب، المدرسون", "كتاب، مدرس"),
        ("stop_words:scikit-learn", "The cat, however, sat", "cat, , sat"),
    ],
)
def test_what_each_step_does(name, text, expected):
    assert clean(text, name) == expected


@pytest.mark.parametrize(
    ("faces", "word"),
    [
        (":) :] :3 :> 8) (: =) =] :') :’) :-)", "posemojy"),
        (":( :[ :< 8( ): =( =[ :'( :’( :-(", "negemojy"),
    ],
)
def test_every_emoticon(faces, word):
    assert clean(faces, "emoticons").split() == [word] * len(faces.split())


def test_a_users_stop_list_is_found_among_the_resources(tmp_path, monkeypatch):
    listed = "\ufeff; mine\r\nCafe\u0301\r\nit's ; why not\r\n"
    (tmp_path / "mine.txt").write_text(listed, encoding="utf-8")
    monkeypatch.setenv("TEXTMILL_RESOURCES", str(tmp_path))
    assert build_chain(["stop_words:mine.txt"]).apply(["It’s my café!"]) == ["my !"]


@pytest.mark.parametrize(("content", "fault"), [(b"caf\xe9", "UTF-8"), (b"; none\n", "no words")])
def test_an_unusable_stop_list_is_refused(tmp_path, content, fault):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(InputError, match=fault):
        build_chain([f"stop_words:{tmp_path / 'list.txt'}"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lowercase", "'lowercase'.*lower, mentions"),
        ("lower:all", "takes no argument"),
        ("stem:klingon", "'klingon'.*german"),
        ("stop_words:gone.txt", "gone.txt was not found"),
    ],
)
def test_a_wrong_step_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        build_chain([name])


def test_no_step_cuts_a_word_apart(step):
    words = ["हिन्दी", "किताबें", "مُدَرِّسَة", "می\u200cخواهم"]
    cleaned = chain_of(step).apply(words)
    if step == "drop_non_english":
        assert cleaned == [""] * len(words)
    elif step.startswith("arabic"):
        assert [len(text.split()) for text in cleaned] == [1] * len(words)
    else:
        assert cleaned == words


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_an_accent_is_part_of_its_letter(form):
    assert (
        clean(unicodedata.normalize(form, "à ééé"), "squeeze_repeats", "drop_single_letters")
        == "éé"
    )


@settings(derandomize=True, deadline=None, max_examples=25)
@given(text=st.text() | st.text("aeéñ한أ'.-:)8@& \n\0"))
def test_any_text_gives_tidy_tokens_in_either_normal_form(step, text):
    composed, decomposed = (clean(unicodedata.normalize(f, text), step) for f in ("NFC", "NFD"))
    assert composed == decomposed == " ".join(composed.split())


def test_hard_texts_take_linear_time(step):
    clean("warm up", step)
    for name, text in HARD_TEXTS.items():
        started = time.process_time()
        clean(text, step)
        assert time.process_time() - started < 3, name


@pytest.mark.usefixtures("nltk_data")
def test_a_megabyte_goes_through_every_step_and_loses_nothing():
    sentence = "Extraordinarily considerate neighbours. "
    repeats = 1_000_000 // len(sentence)
    started = time.process_time()
    cleaned = clean(sentence * repeats, *reversed(STEP_NAMES))
    assert time.process_time() - started < 60
    assert len(cleaned.split()) == 3 * repeats


def test_the_manual_names_every_step():
    manual = (Path(__file__).parents[2] / "docs" / "text-steps.md").read_text(encoding="utf-8")
    assert [name for name in STEP_NAMES if not re.search(rf"\| `{name}[`:]", manual)] == []
