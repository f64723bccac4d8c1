"""Picks the values that are distinctive enough to trace: ids, addresses, URLs, paths and amounts."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from cleveragents.application.sources import tokens

_DATE_OR_TIME = re.compile(
    r"(?<![\w-])(?:[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}(?:T[0-9:.]++(?:Z|[+-][0-9:]++)?)?"
    r"|[0-9]{1,2}[-/.](?:[0-9]{1,2}|[A-Za-z]{3})[-/.][0-9]{4}|[0-9]{8}T[0-9]{4,6}Z?|[0-9]{4}-[QWH][0-9]{1,2}"
    r"|[0-9]{1,2}[A-Za-z]{3}[0-9]{4}|[QH][1-4]-[0-9]{4}"
    r"|[0-9]{1,2}(?::[0-9]{2}){1,2})(?![\w/]|-\w)"
)
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?:[-_]?[01][0-9][-_]?[0-3][0-9])?(?![0-9])")
_IP_ADDRESS = re.compile(r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}")
_QUANTITY = re.compile(
    r"(?:USD|EUR|GBP|JPY|CHF|INR)[0-9]+|[0-9]+(?:USD|EUR|GBP|JPY|CHF|INR)"
    r"|[0-9]++-?[a-z][a-z-]*+|[0-9]+(?:[AP]M|[KMGT]i?B)|[0-9]+x[0-9]+|0x[0-9a-fA-F]{1,8}"
)
_STANDARD = re.compile(r"(?:ISO|RFC|PEP|IEEE|SHA|AES|RSA|UTF|BASE|COVID|CP|WINDOWS)[-_]?[0-9]", re.IGNORECASE)
_FILE_OR_HOST = re.compile(
    r".*[^.]\.(?:py|pyi|ipynb|[jt]sx?|jsonl?|md|rst|txt|csv|tsv|ya?ml|toml|ini|cfg|conf|env|lock|html?|css|xml|sql|sh"
    r"|go|rs|java|rb|php|cpp|pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|svg|zip|gz|tar|sqlite3?|com|org|net|io|gov|edu)"
)
# Nobody has to be told the address of their own machine.
_RESERVED_HOST = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0")
_EXAMPLE_HOST = re.compile(r"(?:^|[@./])example\.(?:com|org|net)(?:/|$)")
_COLOUR = re.compile(r"(?:[\"']|color: ?)#[0-9A-Fa-f]{6}(?:[0-9A-Fa-f]{2})?(?=[\"';])")
_EXTENSION = re.compile(r"\.[a-z]")
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_NAMES = frozenset({"id", "ids", "uuid", "number", "sku", "iban", "account", "reference", "token", "phone"})
_RECORD_NAMES = frozenset({"order", "card", "invoice", "ticket", "reservation", "booking", "customer", "user"})
_CODE_NAMES = frozenset({"code", "ref"})
# An argument with one of these names may as well hold a plain word, as in `account="SAVINGS"`.
_LOOSE_NAMES = _RECORD_NAMES | _CODE_NAMES | {"account", "reference", "token", "confirmation"}
_LOCATOR_NAME = re.compile(r"pnr|locator|(?:booking|reservation|confirmation|order|ticket) (?:code|ref|reference)")
_CAPITALS = re.compile(r"[A-Z]{6,}")
# Longer words join up as many consonants, as FIRSTCLASS does.
_UNPRONOUNCEABLE = re.compile(r"(?=.*[^AEIOUY]{5})[A-Z]{6,8}")
_PATH_NAMES = frozenset({"path", "paths", "file", "files", "filename", "dir", "directory", "folder"})
_AMOUNT_NAMES = frozenset({"amount", "price", "total", "cost", "fee", "balance", "sum"})
_POSITION_NAMES = frozenset({"limit", "offset", "line", "page", "timeout", "max", "year"})
_CURRENCIES = tuple("$€£¥₹")
_LONGEST = 2000
_SHORTEST_ID = 4
_DIGITS_OF_A_SERIAL = 4
_SHORTEST_CODE = 6


class Value(NamedTuple):
    """A value that a model used.

    Attributes:
        text: As it was written, less any escapes.
        key: What `tokens.keys_in` gives for text that holds it.
        kind: What it is. A URL or a path may have been joined from parts.
        must_be_given: Whether it names something that a model cannot work out, so that a new one is invented.
        argument: The name of the argument that holds it; empty in a reply.
        is_whole: Whether it is all of that argument.
    """

    text: str
    key: str
    kind: Literal["id", "address", "url", "path", "amount"]
    must_be_given: bool
    argument: str = ""
    is_whole: bool = False


def values_in(data: Any) -> Iterator[Value]:
    """The values in a call's arguments or a reply's text, with repeats."""
    for name, leaf in tokens.leaves(data):
        text = leaf.strip()
        whole = _named(name, text)
        for value in [whole] if whole else in_text(text):
            if len(value.text) <= _LONGEST:
                yield value._replace(argument=name, is_whole=bool(name) and value.text == text)


def _named(name: str, text: str) -> Value | None:
    """An argument that is one word or number, and whose name tells more than its shape does."""
    words = [word.lower() for word in _NAME_PARTS.findall(name)]
    bare = text.removeprefix("#")
    if not words or _DATE_OR_TIME.fullmatch(text) or not _POSITION_NAMES.isdisjoint(words):
        return None
    if _CAPITALS.fullmatch(bare) and _PATH_NAMES.isdisjoint(words[-2:]):
        return Value(text, bare.lower(), "id", _is_surely_a_code(words, bare))
    is_id = words[-1] in _ID_NAMES or (words[-1] in _RECORD_NAMES and any(map(str.isdigit, bare)))
    if is_id and len(bare) >= 3 and tokens.WORD.fullmatch(bare) and not tokens.PHONE.fullmatch(bare):
        is_code = any(map(str.isdigit, bare)) or (bare.isupper() and len(bare) >= _SHORTEST_CODE)
        return Value(text, bare.lower(), "id", is_code)
    if not _PATH_NAMES.isdisjoint(words[-2:]) and tokens.PATH.fullmatch(f"./{text}") and tokens.segments(text):
        return Value(text, _path_key(text), "path", False)
    if tokens.NUMBER.fullmatch(bare := text.removeprefix("-")) and not _IP_ADDRESS.fullmatch(text):
        key = tokens.number_key(bare)
        if len(key) >= (3 if _AMOUNT_NAMES.isdisjoint(words) else 2):
            return Value(text, key, "amount", False)
    return None


def _is_surely_a_code(name: list[str], capitals: str) -> bool:
    """Whether an argument in capital letters is no plain word, which a model may choose without being given it."""
    if _LOCATOR_NAME.fullmatch(name[-1]) or _LOCATOR_NAME.fullmatch(" ".join(name[-2:])):
        return True
    return bool(_UNPRONOUNCEABLE.fullmatch(capitals)) if name[-1] in _LOOSE_NAMES else name[-1] in _ID_NAMES


def in_text(text: str) -> list[Value]:
    """The values in prose, a command or code. What one kind has taken is not looked at for the next."""
    found: list[Value] = []

    def take(pattern: re.Pattern[str], read: Callable[[re.Match[str]], Value | None], text: str) -> str:
        def taken(match: re.Match[str]) -> str:
            value = read(match)
            found.extend([value] if value else [])
            return " " if value else match[0]

        return pattern.sub(taken, text)

    rest = _COLOUR.sub(" ", text) if "\n" in text else text
    rest = unquote(take(tokens.URL, _url, tokens.unescaped(rest)))
    rest = _DATE_OR_TIME.sub(" ", take(tokens.EMAIL, _email, rest))
    for pattern, read in ((tokens.PHONE, _phone), (tokens.PATH, _path), (tokens.NUMBER, _amount), (tokens.WORD, _id)):
        rest = take(pattern, read, rest)
    return found


def _url(match: re.Match[str]) -> Value:
    url = tokens.trimmed(match[0])
    key = tokens.url_key(url)
    is_template = "{" in url or "$" in url
    return Value(url, key, "url", not (is_template or _RESERVED_HOST.match(key) or _is_sample(match)))


def _email(match: re.Match[str]) -> Value | None:
    # A package with its version, such as `react@18.2.0`, has the same shape.
    if not match[0].rpartition(".")[2].isalpha():
        return None
    return Value(match[0].lstrip("._+-"), tokens.email_key(match[0]), "address", not _is_sample(match))


def _is_sample(match: re.Match[str]) -> bool:
    """Whether it is a string in code, in a domain that is reserved for examples."""
    is_quoted = match.string.endswith(("'", '"'), 0, match.start())
    return is_quoted and _EXAMPLE_HOST.search(match[0]) is not None and "\n" in match.string


def _phone(match: re.Match[str]) -> Value:
    return Value(match[0], tokens.phone_key(match[0]), "address", True)


def _path(match: re.Match[str]) -> Value | None:
    path = tokens.trimmed(match[0])
    if _IP_ADDRESS.fullmatch(path):
        return Value(path, path, "address", not _RESERVED_HOST.match(path))
    parts = tokens.segments(path)
    if not parts or match.string[match.start() - 1 : match.start()] == "<" or path.startswith("//"):
        return None
    # One slash between two words is as often prose or a division.
    is_rooted = path.startswith(("/", "./", "../", "~/")) or path.endswith("/")
    if len(parts) > (1 if is_rooted else 2) or _FILE_OR_HOST.fullmatch(parts[-1]):
        return Value(path, _path_key(path), "path", False)
    return None


def _path_key(path: str) -> str:
    return "/".join(tokens.segments(path)[-tokens.MOST_SEGMENTS :])


def _amount(match: re.Match[str]) -> Value | None:
    number, key = match[0], tokens.number_key(match[0])
    is_money = match.string.endswith(_CURRENCIES, 0, match.start()) and len(key) > 1
    is_long = len(key) >= _DIGITS_OF_A_SERIAL and "," not in key and not _YEAR.fullmatch(number)
    has_cents = number[-3:-2] == "." and len(key) > 1
    return Value(number, key, "amount", False) if is_money or is_long or has_cents else None


def _id(match: re.Match[str]) -> Value | None:
    word = match[0]
    if _UNPRONOUNCEABLE.fullmatch(word):
        # In prose or code it may be an abbreviation that the model knows, so it is never called invented.
        return Value(word, word.lower(), "id", False)
    digits = sum(map(str.isdigit, word))
    if not digits or word.isdigit() or not _SHORTEST_ID <= len(word) <= _LONGEST or _QUANTITY.fullmatch(word):
        return None
    # A name such as `utf8`, `sha256` or `test_2` is common knowledge or the model's to choose. A serial number is not.
    is_serial = digits >= _DIGITS_OF_A_SERIAL and any(map(str.isalpha, word))
    is_code = word.isupper() and len(word) >= _SHORTEST_CODE and "_" not in word
    if is_serial or is_code:
        is_dated_name = not any(map(str.isdigit, _YEAR.sub("", word)))
        is_file = _EXTENSION.match(match.string, match.end())
        return Value(word, word.lower(), "id", not (is_dated_name or is_file or _STANDARD.match(word)))
    return Value(word, word.lower(), "id", False) if digits > 1 or word.isupper() else None
