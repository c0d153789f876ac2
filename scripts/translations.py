"""Brings each catalogue in bot/locales up to date with the code, and compiles it. An argument starts a new language."""

import sys
from pathlib import Path

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from bot.discord_ui.languages import FOLDER
from harness.texts import Text, all_texts


def update(path: Path, texts: list[Text]) -> None:
    """Rewrite a .po file with today's texts and the translations that it has for them, and write its .mo file."""
    before = Catalog(locale=path.stem)
    if path.exists():
        with path.open("rb") as file:
            before = read_po(file)
    catalogue = Catalog(
        locale=path.stem,
        project="Threadwise",
        header_comment=before.header_comment if path.exists() else "# What Threadwise says in Discord.",
        creation_date=before.creation_date,
        revision_date=before.creation_date,
        last_translator=before.last_translator if path.exists() else "A language model",
        language_team=path.stem,
        msgid_bugs_address=" ",
        version="1",
        fuzzy=False,
    )
    for text in texts:
        key = (text.english, text.plural) if text.plural else text.english
        known = before.get(key)
        is_same = known is not None and known.id == key
        limit = [f"At most {text.limit} characters."] if text.limit else []
        message = catalogue.add(key, known.string if is_same else None, [(text.place, None)], auto_comments=limit)
        message.flags.clear()
    with path.open("wb") as file:
        write_po(file, catalogue, width=0)
    with path.with_suffix(".mo").open("wb") as file:
        write_mo(file, catalogue)
    missing = sum(not all(own.string if own.pluralizable else [own.string]) for own in catalogue if own.id)
    print(f"{path.name}: {len(catalogue)} texts, of which {missing} have no translation.")


if __name__ == "__main__":
    new = [FOLDER / f"{locale.replace('-', '_')}.po" for locale in sys.argv[1:]]
    today = all_texts()
    for po_file in new or sorted(FOLDER.glob("*.po")):
        update(po_file, today)
