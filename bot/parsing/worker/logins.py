"""Recognises a web page that asks its reader to log in. A password field alone proves nothing."""

import hashlib
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lxml.html import HtmlElement

# The most characters of its own that a login page has, by how many signs it gives: its title, and a form that is sent.
_MOST_TEXT = (80, 300, 2000)
_FINGERPRINTED = 50_000  # characters

_AROUND_THE_PAGE = {"header", "nav", "aside", "footer", "dialog", "template"}
_UNREAD = _AROUND_THE_PAGE | {"head", "script", "style", "noscript", "svg", "label", "button", "select"}
_SET_APART = re.compile(r"header|nav|sidebar|footer|banner|modal|dropdown|example|demo|preview", re.IGNORECASE)
_SPEAKS_OF_AN_EXAMPLE = re.compile(r"\b(?:example|demo)s?\b(?!\.\w)", re.IGNORECASE)
_ASKS_TO_LOG_IN = re.compile(
    r"(?:^|[|·:–—-] )(?:please )?(?:(?:log|sign)[ -]?(?:in|on)(?: required| to .*| with .*)?"
    r"|authentication required|members only|anmelden|connexion|iniciar sesión)[.!]?(?:$| [|·:–—-])",
    re.IGNORECASE,
)


def is_a_login(tree: "HtmlElement", title: str) -> bool:
    """Tell whether a page is there to take a login.

    A page with text of its own is no login, though it may have a login box beside that text, or a form as an example.
    """
    is_titled_so = bool(_ASKS_TO_LOG_IN.search(" ".join(title.split())[:300]))
    fields = [field for field in tree.iter("input") if field.get("type", "").lower() == "password"]
    if not fields and is_titled_so:  # some logins ask for the name first, or only have a button
        fields = [form for form in tree.iter("form") if not _is_set_apart(form)]
    if not fields or len(text := _own_text(tree)) > _MOST_TEXT[-1]:
        return False
    central = [field for field in fields if not _is_set_apart(field)]
    if not central or tree.find(".//pre") is not None or _SPEAKS_OF_AN_EXAMPLE.search(text):
        return not text or (is_titled_so and len(text) <= _MOST_TEXT[0])
    forms = [form for field in central for form in field.iterancestors("form")]
    is_sent = any(form.get("method", "").lower() == "post" or form.get("action", "").strip("#") for form in forms)
    return len(text) <= _MOST_TEXT[sum([is_titled_so, is_sent])]


def fingerprint(text: str) -> str:
    """Return a digest of a page's wording. It leaves out what varies by request: numbers, tokens and addresses."""

    def unless_it_varies(word: re.Match[str]) -> str:
        return "" if len(word[0]) >= 16 or re.search(r"[\d/]", word[0]) else word[0]

    message_text = re.sub(r"[!-~]+", unless_it_varies, text[:_FINGERPRINTED])
    return hashlib.sha256("".join(message_text.split()).encode(errors="replace")).hexdigest()


def _own_text(tree: "HtmlElement") -> str:
    """Return the words that are left of a page without its menus and controls. They are in no particular order."""
    pieces = []
    waiting = [tree]
    while waiting:
        element = waiting.pop()
        if isinstance(element.tag, str) and element.tag not in _UNREAD:
            pieces += [element.text or "", *(child.tail or "" for child in element)]
            waiting += element
    return " ".join(" ".join(pieces).split())


def _is_set_apart(element: "HtmlElement") -> bool:
    """Tell whether an element stands beside a page's content, or is marked as an example within it."""
    around = [own for own in (element, *element.iterancestors()) if own.tag not in ("body", "html")]
    for own in around:
        marks = " ".join(own.get(name, "") for name in ("id", "class", "role"))
        if own.tag in _AROUND_THE_PAGE or own.tag == "figure" or _SET_APART.search(marks):
            return True
    is_in_the_content = any(own.tag in ("main", "article") for own in around)
    return not is_in_the_content and bool(element.xpath("following::h1 | //main | //article"))
