"""Every text for Discord can be translated, and each shipped translation is complete and safe to show."""

import asyncio
import io
import re
import string

import pytest
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from bot.discord_ui import command_sync, languages
from bot.discord_ui.commands.language import locale_meant
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import width
from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase, plural
from harness.texts import PACKAGE, all_texts, bypasses_in, command_payloads

SHIPPED = sorted(path.stem for path in languages.FOLDER.glob("*.po"))
ROOM_FOR_ANY_TEXT = 2.2  # times its English length, which the posts leave room for
SHORT = 45  # characters, which is the tightest of Discord's limits on a label


@pytest.fixture(scope="module")
def texts():
    return all_texts()


def catalogue(name):
    with (languages.FOLDER / f"{name}.po").open("rb") as file:
        return read_po(file)


def placeholders(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name is not None}


def faults_of(text, forms):
    """Yield what is wrong with the translation of one text. A singular may leave its count out, or put it in."""
    wanted = placeholders(text.plural or text.english)
    optional = {"count"} if text.plural else set()
    for form in forms:
        if not form:
            yield "it is missing"
        elif placeholders(form) | optional != wanted | optional:
            yield f"its placeholders are not {sorted(wanted)}"
        elif set(re.findall(r"`/[^`]+`", form)) != set(re.findall(r"`/[^`]+`", text.english)):
            yield "it names other commands"
        elif form.count("**") % 2 or form.count("`") % 2:
            yield "its markup is left open"
        elif width(form) > (text.limit or max(SHORT, ROOM_FOR_ANY_TEXT * len(text.plural or text.english))):
            yield "it is too long"
    if text.plural and placeholders(forms[-1]) != wanted:
        yield "its plural lacks a placeholder"


@pytest.mark.slow
def test_no_text_for_discord_bypasses_translation():
    assert [bypass for path in sorted(PACKAGE.rglob("*.py")) for bypass in bypasses_in(path)] == []


@pytest.mark.parametrize(
    "line", ['reply("That is all.")', 'Button("Stop")', 'Phrase(f"{n} pages")', "Phrase(text)", 'f"{n} left"']
)
def test_a_bypass_is_noticed(line, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.texts.PACKAGE", tmp_path)
    (tmp_path / "discord_ui").mkdir()
    (path := tmp_path / "discord_ui" / "new.py").write_text(f"shown = {line}")
    assert list(bypasses_in(path))


def test_six_languages_are_shipped():
    assert set(SHIPPED) >= {"de", "es", "fr", "ja", "pt_BR", "zh_CN"}


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_a_translation_is_complete_keeps_its_placeholders_and_fits(name, texts):
    translated = catalogue(name)
    faults = set()
    for text in texts:
        message = translated.get(text.english)
        forms = [""] if message is None else message.string if message.pluralizable else [message.string]
        faults |= {f"{text.english!r}: {fault}" for fault in faults_of(text, forms)}
    assert sorted(faults) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_a_compiled_catalogue_is_up_to_date(name):
    """If it is not, run scripts/translations.py."""
    write_mo(compiled := io.BytesIO(), catalogue(name))
    compiled.seek(0)
    fresh, shipped = languages.GNUTranslations(compiled), languages.load(languages.CATALOGUES[name])
    assert fresh._catalog | {"": ""} == shipped._catalog | {"": ""}


@pytest.mark.slow
def test_each_command_fits_discords_limit_with_the_longest_of_its_translations():
    def size(part):
        description = max(map(len, [part.get("description", ""), *part.get("description_localizations", {}).values()]))
        choices = sum(len(choice["name"]) + len(str(choice["value"])) for choice in part.get("choices", ()))
        return len(part["name"]) + description + choices + sum(map(size, part.get("options", ())))

    payloads = asyncio.run(command_payloads(command_sync.CommandTranslator()))
    assert max(map(size, payloads)) <= 8000
    assert all(bool(payload.get("name_localizations")) == (payload["type"] == 3) for payload in payloads)


def test_a_changed_translation_changes_what_is_synced(tmp_path, monkeypatch):
    before = command_sync._digest("the same commands")
    (tmp_path / "de.mo").write_bytes(b"changed")
    monkeypatch.setitem(languages.CATALOGUES, "de", tmp_path / "de.mo")
    assert command_sync._digest("the same commands") != before


@pytest.mark.parametrize(("locale", "name"), [("es-419", "es"), ("pt-BR", "pt_BR"), ("zh-TW", None), ("en-GB", None)])
def test_a_locale_gets_its_language_or_else_english(locale, name):
    assert languages.catalogue_for(locale) == languages.CATALOGUES.get(name)


def test_plurals_and_digits_follow_the_language_and_a_model_still_gets_english():
    tokens = [plural("{count} question", "{count} questions", count) for count in (0, 1200)]
    with languages.speaking("fr"):
        assert marked_up(tokens[0]) == "0 question"
    with languages.speaking("de"):
        assert marked_up(tokens[1]) == "1.200 Fragen" and str(tokens[1]) == "1,200 questions"
        assert marked_up(Phrase("Not one of the bot's {own}")) == "Not one of the bot's {own}"


@pytest.mark.parametrize(
    ("typed", "locale"), [("de", "de"), (" pt_br", "pt-BR"), ("es", "es-419"), ("Deutsch", "de"), ("default", "")]
)
def test_a_manager_names_a_language_loosely(typed, locale):
    assert locale_meant(typed) == locale


def test_an_unknown_language_is_refused():
    with pytest.raises(Refusal, match="none of Discord's languages"):
        locale_meant("klingon")
