"""Take HTML and links out of a text, and leave every other character in its place."""

import html
import re

LINK = "🔗"
FILLER = "\u200b"  # invisible, so normalisation drops it

# By name, as angle brackets also stand around titles: <Harry Potter>.
_BLOCKS = "br|p|div|li|ul|ol|tr|td|th|table|tbody|h[1-6]|hr|blockquote|html|body|section"
_INLINE = "a|b|i|u|s|em|strong|span|font|img|small|sub|sup|mark|code|pre|label|video"
_ATTRIBUTES = r"""(?: ++[\w:-]++=(?:"[^"<>\n]*+"|'[^'<>\n]*+'|[^\s"'<>]++))*+ *+/?>"""
_MARKUP = re.compile(
    rf"""(?P<block></?(?:{_BLOCKS}){_ATTRIBUTES})|</?(?:{_INLINE}){_ATTRIBUTES}"""
    r"|(?P<entity>&(?:[a-z]{2,8}|#\d{1,7}|#x[0-9a-f]{1,6});)"
    r"|(?P<link>(?:https?://|(?<![a-z])www\.)[!#-;=?-~]*[a-z0-9/=_-])",
    re.IGNORECASE | re.ASCII,
)


def blank_markup(text: str) -> str:
    """A text of the same length. A link becomes one symbol, and an entity its character."""
    # Each match has one of these signs, which are much quicker to look for than the pattern.
    if "<" in text or "&" in text or "://" in text or "w." in text or "W." in text:
        return _MARKUP.sub(_blank, text)
    return text


def _blank(found: re.Match[str]) -> str:
    if found.lastgroup == "entity":
        kept = html.unescape(found[0])
    else:
        kept = {"block": "\n", "link": LINK}.get(found.lastgroup or "", "")
    return kept.ljust(len(found[0]), FILLER)
