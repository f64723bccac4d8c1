"""Cuts text into whole tokens, each with a key that is the same however the token was spelt or escaped."""

import html
import re
from collections.abc import Iterator, Mapping
from html.entities import html5
from typing import Any
from urllib.parse import unquote, unquote_plus

# Scripts that put no space between words are left out, so that an id in the middle of such a sentence stands alone.
_LETTER = "0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
# Each pattern begins only at a token's edge, which keeps the time linear in the text.
WORD = re.compile(rf"[{_LETTER}]++(?:(?:_++|-)[{_LETTER}]++)*+")
URL = re.compile(r"(?<![A-Za-z])[A-Za-z][A-Za-z0-9]{1,15}://[^\s<>\"'`\\|)\]\u3000-\u303f\uff00-\uffef]++")
EMAIL = re.compile(rf"(?<![{_LETTER}_.+-])[{_LETTER}_.+-]++@[{_LETTER}-]++(?:\.[{_LETTER}-]++)++")
PATH = re.compile(rf"(?<![{_LETTER}_.~@/-])(?=[{_LETTER}_~@-]*+[./])[{_LETTER}_.~@/-]++")
NUMBER = re.compile(rf"(?<![{_LETTER}_.])(?<![{_LETTER}]-)[0-9]++(?:[.,][0-9]++)*+(?![{_LETTER}_]|-[0-9])")
PHONE = re.compile(
    r"(?<![\w+.-])(?:\+[0-9](?:[ ().-]{0,2}[0-9]){7,14}|\(?[0-9]{3}\)?[ .-][0-9]{3}[.-][0-9]{4})(?![\w-])"
)
_GROUPED = re.compile(r"(?<![\w-])(?:[A-Z]{2}[0-9]{2}|[0-9]{4})(?: [A-Z0-9]{4}){2,7}(?: [0-9]{1,3})?(?![\w-])")
# Each match of those two has one of these in a word: a country's code, a number's end, or a first group.
_MAY_SPAN_WORDS = re.compile(r"\+[0-9]|[0-9]{3}[.-][0-9]{4}|(?:[A-Z]{2}|[0-9]{2})[0-9]{2} ")
_WINDOWS_PATH = re.compile(r"(?<![\w\\])[A-Z]:(?:\\++[\w.~-]++)++")
_ESCAPE = re.compile(r"\\++(u[0-9a-fA-F]{4}|[nrt/_])?|\x1b\[[0-9;]*+m")
# A name needs its semicolon, since `&copy=1` is part of a URL. A page that was escaped twice has `&amp;#64;`.
_REFERENCE = re.compile(r"&(?:amp;)*+(#[0-9]{1,8}+;?|#[xX][0-9a-fA-F]{1,8}+;?|[A-Za-z][A-Za-z0-9]{1,31}+;)?")
_THOUSANDS = re.compile(r"[0-9]{1,3}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"(?:[0-9]{1,3}(?:\.[0-9]{3})+|[0-9]+),[0-9]{1,2}")
_NATIONAL_DIGITS = 9
MOST_SEGMENTS = 16


def leaves(data: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text, number and key in some JSON data, with the key that it is under. A key is under none."""
    waiting = [(name, data)]
    while waiting:
        name, item = waiting.pop()
        if isinstance(item, Mapping):
            for key, inner in reversed(list(item.items())):
                waiting += [(str(key), inner), ("", key)]
        elif isinstance(item, list | tuple):
            waiting += [(name, inner) for inner in reversed(item)]
        elif item is not None and not isinstance(item, bool):
            yield name, str(item)


def unescaped(text: str) -> str:
    """Text without the escapes of JSON and HTML, however often it was encoded, and without a terminal's colours."""
    if ":\\" in text:
        text = _WINDOWS_PATH.sub(lambda path: re.sub(r"\\+", "/", path[0]), text)
    if "\\" in text or "\x1b" in text:
        text = _ESCAPE.sub(_plain, text)
    return _REFERENCE.sub(_character, text)


def _character(reference: re.Match[str]) -> str:
    name = reference[1] or ""
    return html.unescape(f"&{name}") if name.startswith("#") else html5.get(name, f"&{name}")


def _plain(escape: re.Match[str]) -> str:
    code = escape[1]
    if code is None:
        return "" if escape[0].startswith("\x1b") else " "
    return chr(int(code[1:], 16)) if code[0] == "u" else code if code in "/_" else " "


def trimmed(token: str) -> str:
    """An address or a path without the punctuation of the sentence around it."""
    return token.rstrip(".,;:!?*}")


def url_key(url: str) -> str:
    return unquote(url.partition("://")[2].partition("#")[0]).lower().removeprefix("www.").rstrip("/")


def email_key(address: str) -> str:
    return address.lower().lstrip("._+-")


def segments(path: str) -> list[str]:
    return [each for each in path.lower().split("/") if each.strip(".~")]


def phone_key(number: str) -> str:
    """Its last digits, which are the same with and without a country's code."""
    return "tel:" + re.sub(r"\D", "", number)[-_NATIONAL_DIGITS:]


def number_key(number: str) -> str:
    """`1,250.00`, `1.250,00` and `1250` have one key."""
    if _THOUSANDS.fullmatch(number):
        number = number.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(number):
        number = number.replace(".", "").replace(",", ".")
    return number.rstrip("0").rstrip(".") if number.count(".") == 1 else number


def keys_in(data: Any) -> frozenset[str]:
    """The keys of every whole token in some JSON data."""
    text = unescaped("\n".join(leaf for _, leaf in leaves(data)))
    keys: set[str] = set()
    for url in set(URL.findall(text)) if "://" in text else ():
        key = url_key(trimmed(url))
        keys.update((key, key.partition("?")[0].rstrip("/"), re.split("[/?]", key)[0]))
        if "+" in url:
            text += "\n" + unquote_plus(url.partition("?")[2])
    text = unquote(text)
    # Most of a text is plain words, which are their own keys. The patterns get only the others, and each once.
    words = set(text.split())
    plain = {word for word in words if word.isalpha() and word.isascii()}
    keys.update(map(str.lower, plain))
    whole, text = text, " ".join(words - plain) + " "
    if _MAY_SPAN_WORDS.search(text):
        keys.update(map(phone_key, PHONE.findall(whole)))
        keys.update(grouped.replace(" ", "").lower() for grouped in _GROUPED.findall(whole))
    lower = text.lower()
    keys.update(WORD.findall(lower))
    keys.update(map(email_key, EMAIL.findall(text)) if "@" in text else ())
    for number in set(NUMBER.findall(text)):
        # Commas may also part the numbers of a list.
        keys.update(map(number_key, [number] if _THOUSANDS.fullmatch(number) else [number, *number.split(",")]))
        if number.isdigit() and len(number) > _NATIONAL_DIGITS:
            keys.add(phone_key(number))
    for path in set(PATH.findall(lower)):
        parts = segments(trimmed(path))[-MOST_SEGMENTS:]
        keys.update(parts)
        for cut in range(len(parts)):
            keys.update(("/".join(parts[cut:]), "/".join(parts[: cut + 1])))
    return frozenset(keys)
