import sys

import pytest
from helpers import raises, saved_forms, sh, write

from agenthome.project.config import load

TEXT = '# Réglages\nbranch_prefix = "é/"\n'
FORMS = saved_forms(TEXT) | {name: TEXT.encode(name) for name in ("utf-32", "utf-16-le")}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_the_same_however_it_was_saved(form):
    text = load.decode(FORMS[form], "file")
    assert text == TEXT and isinstance(text, load.GuessedText) == (form == "windows-1252")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("price: 5 €", "cp1252"),
        ('goal = "½ — “x”"', "cp1252"),
        ("Fix © ü ½", "utf-16-le"),
        ("Fix © ü ½", "utf-16-be"),
        ("一つ: one", "utf-16-le"),
        ("秘密の鍵", "utf-16"),
    ],
)
def test_short_text_is_not_taken_for_another_encoding(text, encoding):
    assert load.decode(text.encode(encoding), "file") == text


@pytest.mark.parametrize(
    ("goal", "encoding"),
    [("Добавить корзину в магазин", "cp1251"), ("添加购物车到商店里面", "gbk")],
)
def test_another_code_page_is_refused(goal, encoding):
    with raises(2, "invalid_file", "Save it as UTF-8"):
        load.decode(f'goal = "{goal}"\n'.encode(encoding), "file")


@pytest.mark.parametrize("text", ["ÅÄÖ", "naïve “x” — €", 'goal = "✅ ©"'])
def test_utf_8_is_read_exactly_and_with_no_slow_import(monkeypatch, text):
    monkeypatch.setitem(sys.modules, "charset_normalizer", None)
    assert load.decode(text.encode(), "file") == text


def test_a_long_dotted_key_is_refused_within_little_memory(repo):
    write(repo, {"agenthome.toml": "a." * 40_000 + "a = 1"})
    done = sh(repo, "ulimit -v 1000000; agenthome team add ana --dry-run", status=2)
    assert "nested more than 32 levels" in done.stderr


@pytest.mark.parametrize("form", ["{}a = 1", "[{}a]", "x = {{ {}a = 1 }}"])
@pytest.mark.parametrize("part", ["a.", '"=" . '])
def test_no_form_of_a_long_dotted_key_reaches_the_parser(monkeypatch, form, part):
    monkeypatch.setattr("tomllib.loads", lambda text: pytest.fail("it was parsed"))
    with raises(2, "invalid_file", "nested more than 32 levels"):
        load.parse(form.format(part * 100), ".toml", "file")


def test_dots_in_toml_strings_and_comments_are_no_keys():
    dots = "." * 50
    text = f'# {dots}\ndisposable = [\'a{dots}\', "\\"{dots}", """\na{dots}"""]'
    assert len(load.parse(text, ".toml", "file")["disposable"]) == 3
