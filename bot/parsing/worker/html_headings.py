"""Gives each heading of a web page the id that a link to it needs, and each entry of an API reference a heading."""

from copy import deepcopy

from lxml.html import Element, HtmlElement

from .main_content import HEADINGS, classes_of, words_of

_NAME_PARTS = {"sig-prename", "sig-name", "descclassname", "descname"}  # of a signature, in Sphinx
_LONGEST_NAME = 120  # characters


def mark_sections(content: HtmlElement) -> None:
    """Put each section's anchor into its heading's `id`, and remove the signs that link to a heading."""
    for heading in content.iter(*HEADINGS):
        heading.set("id", _anchor_of(heading))
    for link in [link for link in content.iter("a") if _is_permalink(link)]:
        link.drop_tree()
    section = None
    for element in list(content.iter("dl", *HEADINGS)):
        if element.tag != "dl":
            section = element
        elif not any(map(_entries, element.iterancestors("dl"))):
            _add_headings(element, section)


def _anchor_of(heading: HtmlElement) -> str:
    """Return the id on a heading, or else one inside it, beside it or on a section that begins with it."""
    beside = (heading.getprevious(), heading.getnext())
    holders = [*heading.iter(), *(own for own in beside if own is not None and own.tag == "a" and not words_of(own))]
    wrapper = heading
    while (parent := wrapper.getparent()) is not None and parent.tag in ("section", "div", "header"):
        if (parent.text or "").strip() or any(map(words_of, wrapper.itersiblings(preceding=True))):
            break
        holders.append(wrapper := parent)
    ids = [found for own in holders if (found := own.get("id") or (own.tag == "a" and own.get("name")))]
    # MediaWiki puts an older spelling of the id before the one that it links to.
    return next((own.get("id", "") for own in holders if "mw-headline" in classes_of(own)), ids[0] if ids else "")


def _is_permalink(link: HtmlElement) -> bool:
    return link.get("href", "").startswith("#") and words_of(link) in ("¶", "#", "§", "🔗", "\uf0c1")


def _entries(terms: HtmlElement) -> list[HtmlElement]:
    """Return the terms of a list that can be linked to. Of several with one description, that is the first."""
    entries, has_entry = [], False
    for child in terms:
        if child.tag == "dt" and child.get("id") and not has_entry:
            entries.append(child)
        has_entry = child.tag == "dt" and (has_entry or bool(child.get("id")))
    return entries if classes_of(terms).isdisjoint({"footnote", "citation"}) else []


def _add_headings(terms: HtmlElement, section: HtmlElement | None) -> None:
    """Put a heading before each entry of a list, and of the lists within it, and then go on with the section."""
    level = min(int(str(section.tag)[1]) + 1, 6) if section is not None else 2
    entries = _entries(terms)
    for entry in entries:
        heading, name = Element(f"h{level}", id=entry.get("id", "")), Element("code")
        name.text = _name_of(entry)
        heading.append(name)
        entry.addprevious(heading)
        for inner in _lists_under(entry):
            _add_headings(inner, heading)
        if name.text == words_of(entry):
            entry.drop_tree()
    if entries and section is not None and _has_text_after(terms):
        again = deepcopy(section)
        again.tail = None
        terms.addnext(again)


def _lists_under(entry: HtmlElement) -> list[HtmlElement]:
    """Return the outermost lists of entries within an entry's description, such as the methods of a class."""
    description = next(entry.itersiblings("dd"), None)
    lists = [] if description is None else [inner for inner in description.iter("dl") if _entries(inner)]
    return [inner for inner in lists if next(filter(_entries, inner.iterancestors("dl")), None) is entry.getparent()]


def _name_of(entry: HtmlElement) -> str:
    """Return an entry's name. A method's signature lacks its class, which its id has."""
    anchor = entry.get("id", "")
    name = "".join(part.text_content() for part in entry if not _NAME_PARTS.isdisjoint(classes_of(part))).strip("@ ")
    if name and anchor.endswith(f".{name}"):
        return anchor
    return (name if name.replace(".", "").replace("::", "").isidentifier() else words_of(entry))[:_LONGEST_NAME]


def _has_text_after(terms: HtmlElement) -> bool:
    """Tell whether text without a heading follows a list, which would pass for a part of its last entry."""
    following = next(filter(words_of, terms.itersiblings()), None)
    if following is None or (following.tag == "dl" and _entries(following)):
        return False
    first = next(following.iter(*HEADINGS), None)
    return first is None or not words_of(following).startswith(words_of(first))
