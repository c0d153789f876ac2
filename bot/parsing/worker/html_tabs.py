"""Puts each tab's label before its panel, so that a command still says which system it is for."""

from lxml.html import Element, HtmlElement

from .main_content import words_of

# A row of labels, each label in it, and each panel: by the standard, in MkDocs Material and in VitePress.
_TABS = (
    ("//*[@role='tablist']", ".//*[@role='tab']", "*[@role='tabpanel']"),
    ("//div[contains(@class, 'tabbed-labels')]", "label", "div[contains(@class, 'tabbed-block')]"),
    ("//div[contains(@class, 'vp-code-group')]/div[@class='tabs']", "label", "div[parent::div/@class='blocks']"),
)


def label_tabs(page: HtmlElement) -> None:
    for bars, labels, panel in _TABS:
        for bar in page.xpath(bars):
            names = [words_of(label) for label in bar.xpath(labels)]
            panels = _panels_of(bar, panel)
            if len(panels) >= len(names) > 0:
                for name, own in zip(names, panels, strict=False):
                    label = Element("label")
                    label.text, label.tail, own.text = name, own.text, None
                    own.insert(0, label)
                bar.drop_tree()


def _panels_of(bar: HtmlElement, panel: str) -> list[HtmlElement]:
    """Return the panels after a row of labels, without those of the tabs within them."""
    depth = int(bar.xpath(f"count(ancestor::{panel})"))
    path = f"following-sibling::*/descendant-or-self::{panel}[count(ancestor::{panel}) = {depth}]"
    return next(filter(None, (own.xpath(path) for own in (bar, *bar.iterancestors()))), [])
