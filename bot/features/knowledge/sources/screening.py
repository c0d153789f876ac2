"""This module tells files of keys, settings and databases from documentation, by their names and by their bytes.

A page that explains a setting has the same words as a file that holds it, so sentences are what saves a file.
"""

import codecs
import re
from pathlib import PurePosixPath

from bot.domain.phrases import Phrase

KEYS = Phrase("it looks like a file of keys or passwords")
SETTINGS = Phrase("it looks like a file of settings")
DATABASE = Phrase("it looks like a database or a backup of one")

_JUDGED = 200_000  # bytes from a file's start
_LONGEST_LINE = 2000  # characters that are judged of a line
_LEAST_PROSE = 0.2  # the share of a plain file's lines that makes it documentation
_MOSTLY = 0.8

_MARKUP = {".md", ".markdown", ".mdx", ".rst", ".adoc", ".asciidoc", ".org", ".tex", ".html", ".htm"}
_DOCUMENTS = _MARKUP | {".txt", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".ppt", ".pptx", ".odp"}

_EXAMPLE = re.compile(r"(?<![a-z])(?:examples?|samples?|template|dist|schema)(?![a-z])(?!.*\.env$)")
_END = r"(?:[.~_-]|$)"  # what follows an ending in the name of a copy, such as `.bak`, `~` or `-wal`
_NAMES = {
    DATABASE: re.compile(rf"\.(?:db3?|sqlite3?|dump|rdb){_END}"),
    KEYS: re.compile(
        rf"\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|gpg|ovpn|tfstate){_END}"
        r"|^id_(?:rsa|dsa|ecdsa|ed25519)|^client_secret|kubeconfig|service[_-]?account"
        r"|(?<![a-z])(?:credentials?|creds|secrets?|passwords?|(?:ht)?passwd|token|api[_-]?keys?|netrc|pgpass)(?:\.|$)"
    ),
    SETTINGS: re.compile(
        rf"\.(?:env|envrc|toml|ini|cfg|conf|config|cnf|properties|tfvars){_END}"
        r"|^env(?:\.|$)|^(?:docker-)?compose\.|(?<![a-z])(?:config|(?:app)?settings)(?:\.|$)"
    ),
}

_DATABASE = re.compile(
    rb"SQLite format 3\0|\x37\x7f\x06[\x82\x83]|PGDMP|PRAGMA foreign_keys=OFF;"
    rb"|(?:--\s+){1,3}(?:PostgreSQL database|MySQL|MariaDB) (?:cluster )?dump"
)
_API_DESCRIPTION = re.compile(r"""(?m)^[ {]{0,5}["']?(?:openapi|swagger|asyncapi)["']?: *["']?\d""")
_COMMENT = re.compile(r"#|;|//|--")
_DATA = re.compile(r"""[{"]|\[[{"]|(?:export |- )?(?:[\w.-]+ *=|[a-z_][\w.-]*:)""")
_WORDS = re.compile(r"(?<!\w)[^\W\d_]+(?:(?:,? [^\W\d_]+){3}| [^\W\d_]+[.:!?](?!\w))|[^\x00-\x7f]{8}")
_VARIABLE_OR_SECTION = re.compile(r"(?:export |declare -x )?[A-Z][A-Z0-9_]+=.*|\[\[?[\w.\" -]+\]\]?")
_ASSIGNMENT = re.compile(r"""[\w.-]+ *= *(?:["'\[{].*|\S*(?: +#.*)?)""")

_VALUE = r"""["']?[ \t]*(?:=>|[=:>])[ \t]*["']?(?P<value>[!#-&(-+\--;=-~]{6,4000}+)(?=["',<]|[ \t]*(?:#|$))"""
_PASSWORDS = (
    re.compile(rf"(?im)(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd)){_VALUE}"),
    re.compile(r"://[^\s:/@]{0,100}:(?P<value>[^\s/@]{3,200})@"),
)
_TOKEN = re.compile(rf"(?im)(?:secret|token|auth|[_.-]key(?:-data)?|(?:api|access|secret|private|account)key){_VALUE}")
_PLACEHOLDER = re.compile(
    r"(?i:your|example|change.?me|placeholder|redacted|xxx|^(?:pass(?:word)?|secret|string|required|optional)$)"
    r"|\.\.\.|\*\*\*|^[$%{\[]|^[A-Z][a-z]+:?$|^[A-Z_]+$"
)
_KEY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----|PuTTY-User-Key-File|AGE-SECRET-KEY-1|(?m:^kind: (?:Config|Secret)$)"
    r"|/api/webhooks/\d+/[\w-]{30}"
    r"|\A(?:[\w \"]+,){1,20}\"?(?i:password|secret access key)\"?[,\n]"  # the head of a table of logins
    r"|\A(?=\S*\d)(?=\S*[A-Za-z])(?!https?:)[!-~]{16,}\Z"  # a file that is one token
)


def why_withheld_by_name(name: str) -> Phrase | None:
    """Return why a file of this name is not read, or None. The name of a document or an example decides nothing."""
    name = name.lower()
    if PurePosixPath(name).suffix in _DOCUMENTS or _EXAMPLE.search(name):
        return None
    return _kind_of(name)


def why_withheld_by_content(name: str, data: bytes) -> Phrase | None:
    """Return why a file with these bytes is not read, or None. Only its beginning is judged, and as plain text."""
    if _DATABASE.match(data):
        return DATABASE
    path = PurePosixPath(name.lower())
    is_markup = path.suffix in _MARKUP
    text = _text_of(data[:_JUDGED])
    lines = [line[:_LONGEST_LINE] for line in map(str.strip, text.split("\n")) if line and not _COMMENT.match(line)]
    sentences = sum(bool(_WORDS.search(line)) for line in lines if not _DATA.match(line))
    if sentences > (0 if is_markup else _LEAST_PROSE * len(lines)) or _API_DESCRIPTION.search(text):
        return None
    if _holds_a_secret(text):
        return KEYS
    if is_markup or _EXAMPLE.search(path.name):
        return None
    if path.suffix == ".txt" and (why := _kind_of(path.name)):
        return why
    return SETTINGS if _are_settings(lines) else None


def _kind_of(name: str) -> Phrase | None:
    return next((why for why, pattern in _NAMES.items() if pattern.search(name)), None)


def _text_of(data: bytes) -> str:
    """Decode a file well enough to see its shape. The text is empty for a binary format, such as Word's."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    return "" if "\0" in text or text.startswith("%PDF-") else "\n".join(text.splitlines()).strip()


def _holds_a_secret(text: str) -> bool:
    """Tell whether the text has a key or a password. A placeholder is neither, and a token must have a digit."""
    passwords = [found["value"] for pattern in _PASSWORDS for found in pattern.finditer(text)]
    tokens = [found["value"] for found in _TOKEN.finditer(text) if re.search(r"\d", found["value"])]
    return bool(_KEY.search(text)) or any(not _PLACEHOLDER.search(value) for value in (*passwords, *tokens))


def _are_settings(lines: list[str]) -> bool:
    """Tell whether the lines are an environment or an INI file. Assignments alone may be a glossary or a table."""
    sure = sum(bool(_VARIABLE_OR_SECTION.fullmatch(line)) for line in lines)
    alike = sum(bool(_VARIABLE_OR_SECTION.fullmatch(line) or _ASSIGNMENT.fullmatch(line)) for line in lines)
    return sure > 0 and alike >= _MOSTLY * len(lines)
