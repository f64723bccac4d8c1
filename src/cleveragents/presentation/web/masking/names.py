"""The one definition of a telling name, for text and for structures alike."""

from __future__ import annotations

import re
from enum import Enum
from functools import lru_cache

from cleveragents.presentation.web.masking.findings import Finding, finding_at

_HINTS = ("pass", "pw", "secret", "key", "token", "auth", "cookie", "credential")
HINT = re.compile("|".join(_HINTS))
"""Every telling name holds one of these, in lower case. Text without them needs no closer look."""
LONGEST_NAME = 80
MARGIN = r"(?: {0,8}\d{1,7}(?:\t|→|: )|\+)?[ \t]*+"
"""Indentation, after the line number or the plus sign that a tool may have put in front."""
NAME_FIELDS = (
    *("name", "key", "header", "parameterkey", "field", "label", "placeholder"),
    *("selector", "locator", "element", "target", "css", "xpath"),
)
VALUE_FIELDS = ("value", "values", "parametervalue", "text")
NAMING_FIELD = re.compile(
    rf"""(?<![\w-])(?i:{"|".join(NAME_FIELDS)})["']? ?[:=] *+["']?"""
    r"""(.{1,120}?)(?:["'](?=[,})\s]|\Z)|(?=[,}\r\n]| +#| +\w+[:=]|\Z))"""
)
"""A field that may say what a field beside it holds, as ``name`` does for ``value``."""
DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw")
"""Settings that take a password after a space."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|secret|(?:api|access|secret|private)key|(?:api|access|auth)token|(?:db|ssh)pass)s?\Z"
)
_VARIANT = re.compile("value|base|b|string|plain|confirm(?:ation)?|old|new|prod(?:uction)?|staging|dev|live")
_ABOUT_A_SECRET = re.compile("no|has|is|use|ask|show|hide|requires?|needs?|allow|max|min|num|test(?:ing|s)")
_CREDENTIAL_KEY = re.compile(
    "api|access|account|admin|app|application|auth|client|consumer|deploy|(?:de|en)cryption|hmac|jwt|licen[cs]e|master"
    "|private|secret|service|shared|signing|ssh|subscription|webhook|ai|anthropic|aws|azure|gemini|openai|stripe"
)
_DATA_KEY = re.compile(
    "cache|column|composite|config|dict|field|foreign|group|hash|id|idempotency|index|lookup|map|meta|name|object"
    "|order|partition|primary|pub|public|publishable|range|routing|row|s|session|shard|sort|storage|type|unique"
)
_TEXT_TOKEN = re.compile(
    "[be]os|cancel(?:lation)?|cls|continuation|current|end|first|input|last|mask|next|output|pad|page|per|prev"
    "|sep|special|start|stop|unk"
)
_OTHER_PASS = re.compile(
    "all|backward|band|boarding|by|day|first|forward|high|last|low|multi|must|one|proxy|render|second|should|single"
    "|tests?|to|two|will"
)
_DESCRIPTIVE = re.compile(
    r"\$.*|(?:any|one|all)_?of|items|properties|.*(?:type|name|length|ref|from|mode|path|file|url|_at)|description|title"
    r"|format|pattern|required|enum|label|help|hint|placeholder|kind|id|env|key|in|scheme|version|user|host|port"
    r"|meaning|purpose|notes?",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$(?:[a-z]+_)*(?:password|token|secret|key)|(?:\$\{[\w.]+(?::?\?[^}]*|:?-)?\}[.:/ -]*)+|\$\(.*"
    r"|\$?\{\{.*\}\}|\{[A-Za-z_.]*(?:\[.*\])?\}|<[\w -]+>|%s|%\(\w+\)s|%[A-Z_]+%|[*…•\s]*|[\w-]{0,8}\.\.\."
    r"|\[(?:masked [a-z ]+|(?i:redacted))\]…?|(?i:none|null|nil|undefined|true|false)"
)
_IN_SELECTOR = re.compile(r"""[#.=]["']?([\w-]+)""")
_WIDGET = re.compile(r"(?:[ _-]?(?:input|field|text|box)){1,3}\Z", re.IGNORECASE)
_HEADING = re.compile(r"[A-Za-z_#][\w.#-]*+(?: [\w()-]++){0,2}")
_SCHEME = re.compile(r"(?:bearer|basic|token|digest|apikey)(?: +|\Z)", re.IGNORECASE)


class Telling(Enum):
    """How sure a name makes it that its value is secret. Each member holds what the value must then start like."""

    SURE = re.compile("")
    LIKELY = re.compile(r"(?![/~])\S{6}|\S{1,5}…")
    """Such as ``token`` or ``pass``, which also name words in a parser and counts in a test run."""
    POSSIBLE = re.compile(r"(?=[\w+/.~-]{0,64}?\d)(?=[\w+/.~-]{0,64}?[A-Za-z])[\w+/.~=-]{16}")
    """Such as ``cluster_key``, which as often names an entry of a table."""


def has_hint(text: str) -> bool:
    """Whether `HINT` is in the text, in any case. In a long text this is quicker than the pattern."""
    return any(map(text.lower().__contains__, _HINTS))


def telling(name: str) -> Telling | None:
    """Whether the name announces a secret. Its last word decides: ``db_password`` does, ``password_file`` does not."""
    return _telling(name[-LONGEST_NAME:])


@lru_cache(maxsize=4096)
def _telling(name: str) -> Telling | None:
    words = [word.lower() for word in _WORD.findall(name)]
    while words and _VARIANT.fullmatch(words[-1]):
        words.pop()
    if not words or (len(words) > 1 and _ABOUT_A_SECRET.fullmatch(words[0])):
        return None
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if _ENDING.search(last) or last in ("authorization", *DIRECTIVES):
        return Telling.SURE
    if last in ("key", "keys") and before:
        if _CREDENTIAL_KEY.fullmatch(before):
            return Telling.SURE
        if last == "key" and not _DATA_KEY.fullmatch(before):
            return Telling.SURE if name.isupper() else Telling.POSSIBLE
    if last == "token" and not _TEXT_TOKEN.fullmatch(before):
        return Telling.SURE if before or name.isupper() else Telling.LIKELY
    if last == "tokens" and before in ("access", "api", "auth", "refresh"):
        return Telling.LIKELY
    if last in ("pass", "pwd", "pw") and not _OTHER_PASS.fullmatch(before):
        return Telling.SURE if before or name == "Pwd" else Telling.LIKELY
    return Telling.LIKELY if last in ("auth", "cookie", "credential", "credentials") else None


def name_in(label: str) -> str | None:
    """The telling name in a label or a selector, such as ``Password field`` or ``input[name=password]``."""
    if not HINT.search((label := label[-2 * LONGEST_NAME :]).lower()):
        return None
    names = (_WIDGET.sub("", name) for name in (label, *_IN_SELECTOR.findall(label)))
    return next(filter(telling, names), None)


def secret_columns(row: list[str], *, is_header: bool) -> list[int]:
    """The places of the telling names in a row that is known to be a table's header, or reads like one."""
    if not is_header and (len(row) < 2 or not all(map(_HEADING.fullmatch, row[not row[0] :]))):
        return []
    return [place for place, name in enumerate(row) if telling(name)]


def fits_column(name: str, value: str) -> bool:
    """Whether a cell may be secret. A column headed ``Token`` as often lists the words of a parser or a theme."""
    return telling(name) is Telling.SURE or any(map(str.isdigit, value))


def judged(text: str, name: str, start: int, end: int) -> list[Finding]:
    """The value between two places, if it is to be hidden under ``name``."""
    value = text[start:end]
    return [finding_at(text, start + scheme_length(value), end)] if is_secret(name, value) else []


def is_secret(name: str, value: str) -> bool:
    """Whether ``value`` is to be hidden when it stands under ``name``."""
    grade, value = telling(name), value[scheme_length(value) :]
    # A private key is masked between its markers, which tell the reader what it was.
    return bool(grade and grade.value.match(value)) and not is_placeholder(value) and "PRIVATE KEY" not in value[:80]


def is_placeholder(value: str) -> bool:
    """Such as ``$KEY``, ``{key}``, ``<key>``, ``sk-...`` and ``None``, which stand for a secret and hide nothing."""
    return bool(_PLACEHOLDER.fullmatch(value))


def scheme_length(value: str) -> int:
    """The length of an opening such as ``Bearer``, which is no part of the secret."""
    scheme = _SCHEME.match(value)
    return scheme.end() if scheme else 0


def inherits(name: str, field: str) -> bool:
    """Whether a field inside the value of ``name`` holds the secret, rather than describes it as a schema does."""
    return field.lower() == "value" or (telling(name) is Telling.SURE and not _DESCRIPTIVE.fullmatch(field))


def is_pair(name: str, value: str, *, among_pairs: bool) -> bool:
    """Whether two neighbours in a list are a name and its value, and not two names as in ``["password", "email"]``."""
    if name.startswith("-") or name in DIRECTIVES:
        return not value.startswith("--") and "=" not in name
    if not re.fullmatch(r"[\w-]+", name):
        return False
    if among_pairs or name.lower().startswith(("x-", "api-", "set-")) or name.lower() in ("authorization", "cookie"):
        return True
    if telling(name) is not Telling.SURE:
        return False
    two_names = r"[A-Z_]+" if name.isupper() else r"[A-Za-z_]+\d?" if telling(value) else r"[A-Za-z_ -]+"
    return not re.fullmatch(two_names, value)
