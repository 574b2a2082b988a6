"""HTML as a tree, so that no text is ever taken for markup."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, tostring

Child = Element | str | None


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """`class_` and `aria_label` stand for `class` and `aria-label`."""
    spelt = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, spelt)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def fact_list(facts: Mapping[str, str], **attributes: object) -> Element:
    pairs = (tag("div", tag("dt", name), tag("dd", fact)) for name, fact in facts.items())
    return tag("dl", *pairs, **attributes)


def bullets(lines: Iterable[str]) -> Element:
    return tag("ul", *(tag("li", line) for line in lines))


def html_text(element: Element) -> str:
    """Only the content of `script` and `style` is left unescaped."""
    return tostring(element, encoding="unicode", method="html")


def card(heading: str, *content: Child, **attributes: object) -> Element:
    return tag("section", tag("h2", heading), *content, class_="card", **attributes)
