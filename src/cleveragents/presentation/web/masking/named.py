"""Finds the values that follow a telling name in text: settings of any format, commands, code and logs.

A value is judged by its start, and read to its end only once it is known to be secret. The search then goes on
after it, so the time is linear.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from cleveragents.presentation.web.masking.code import is_code
from cleveragents.presentation.web.masking.findings import Finding
from cleveragents.presentation.web.masking.layout import indented_block
from cleveragents.presentation.web.masking.names import (
    DIRECTIVES,
    HINT,
    MARGIN,
    NAME_FIELDS,
    NAMING_FIELD,
    VALUE_FIELDS,
    Telling,
    inherits,
    is_pair,
    judged,
    name_in,
    telling,
)

_GLANCE = 200
_NAME = re.compile(r"""(?<![\w.-])[\w.-]++(?=["'\]*>,(]|[ \t]*+[:=]|\s|\Z)""", re.ASCII)
_QUOTED = (
    r'"""\s*+((?s:.)*?)\s?(?:"""|\Z)'
    r"|'''\s*+((?s:.)*?)\s?(?:'''|\Z)"
    r'|[bfr]?"((?:[^"\\\n]|\\.)*+)'
    r"|[bfr]?'((?:[^'\\\n]|''|\\.)*+)"
    r"|`([^`\n]*+)"
)
_IN_QUOTES = re.compile(_QUOTED)
# A quote inside a word belongs to it, and an escaped line break or quote ends it.
_CHARACTER = r"""(?:[^\s"'`\\&;,]|["'`](?=\w)|\\++(?![\snrt"'])|[&;,](?![\w ]{1,40}=|&))"""
_WORD = re.compile(rf"((?i:bearer |basic |token )?{_CHARACTER}++)")
_GAP = r"[ \t]++(?![#\s]|\w+(?:=|: ))"
_LINE_IN_QUOTES = re.compile(rf"((?:{_CHARACTER}|[&;,]|{_GAP})++)")
_LINE = re.compile(rf"((?:{_CHARACTER}|[&;,\\]|{_GAP})++)")
_ENV_LINE = re.compile(
    rf"((?:{_CHARACTER}|[&;,\\])++"
    r"(?:(?! (?:psql|pg_\w+|mysql\w*|python3?|node|npm|make|docker|go|bash|sh|pytest)\b)"
    r"""(?: \w++)++(?=\r?$|"))?)""",
    re.MULTILINE,
)
_ENV_LINE_IN_QUOTES = re.compile(_ENV_LINE.pattern.replace(r"[&;,\\]", "[&;,]"), re.MULTILINE)
_IN_CONNECTION_STRING = re.compile(r"""\{([^}\n]++)\}|([^;"'\n\\]++(?=;))""")
_IN_TAG = re.compile(r"([^<\n]++)(?=</|\Z)")

# These also count as assignments: `environ["KEY"] =`, `key: str =` and Markdown's `**Key:**`.
_ASSIGNMENT = re.compile(
    r"""["']?(?:\]|\*\*)?[ \t]*+(?:: ?(?:str|string|Optional\[str\]|str \| None) ?=|=>|:=|\?=|:(?!:|//)|=(?!= ))"""
    r"(?:\*\*(?= ))?[ \t]*+"
)
_NEIGHBOUR = re.compile(r"""["'],\s*+(?=b?["']|\d+\s*[\]),])""")
_NEXT_ITEM = re.compile(rf"""(?:["']?[ \t\r]*+\n{MARGIN}- |, ?(?=[^\s,\]]{{1,200}}+[,\]]))(?!["']?-)""")
_BETWEEN_FIELDS = rf""",?(?:[ \t\r]*+(?:#.{{0,200}}+)?\n{MARGIN}){{0,3}}[ \t]*+"""
_OTHER_FIELDS = (
    rf"""(?:["']?(?!(?i:{"|".join(NAME_FIELDS)})\b)\w{{1,40}}+["']?[:=] ?"""
    rf"""(?:"[^"\n]{{0,80}}+"|'[^'\n]{{0,80}}+'|[\w.-]{{1,80}}+){_BETWEEN_FIELDS}){{0,3}}?"""
)
_VALUE_NAME = rf"""["']?\b(?i:{"|".join(VALUE_FIELDS)})["']?[ \t]*+[:=][ \t]*+"""
_VALUE_FIELD = re.compile(_BETWEEN_FIELDS + _OTHER_FIELDS + _VALUE_NAME)
_NAME_FIELD = re.compile(rf"""\b(?i:{"|".join(NAME_FIELDS)})["']? ?[:=] *["']?\Z""")
_VALUE_FIRST = re.compile(
    rf"""(?:- |[{{(]\s*){_OTHER_FIELDS}{_VALUE_NAME}["']?([^\n"']+)["']?(?:,\s*+|\s++){_OTHER_FIELDS}["']?\Z"""
)
# As in `fill("#password", "…")` and `get_by_label("Password").fill("…")`.
_TYPING = r"(?:fill|type|send_?[kK]eys)\("
_TYPED_INTO = re.compile(
    rf"""{_TYPING}["']([^,\n]{{1,120}}?)["'], ?(?=["'])|["']([^,()\n]{{1,120}}?)["']\)\)?\.{_TYPING}(?=["'])"""
)
_SETTER = re.compile(r"(?:\A|\.)(?:(?:set|with|check|verify)[A-Z_]\w*|password|api_?[kK]ey)\Z")
_ONLY_ARGUMENT = re.compile(r"""\(\s?(?=b?(?:"[^"\n]{1,200}+(?:"(?!,)|\Z)|'[^'\n]{1,200}+(?:'(?!,)|\Z)))""")
_FOR_WHOM = re.compile(r" for(?: (?!in )\S{1,100}?){1,3}?: ++(?!Sorry|\w+: )")
_QUOTED_WORDS = re.compile(r"""(["'])(?![\s,;:)\]}]|\.\w+\().+?(?:\1(?!\w)|…)""")
_LINE_START = re.compile(rf"(?:\A|\n){MARGIN}(?:- |export |ENV )?\Z")
_QUOTE_START = re.compile(rf'"{MARGIN}(?:- |export )?\Z')
_NETRC_ENTRY = re.compile(r"\b(?:machine \S+|login \S+|default)\s+(?:\d+\W\s*)?\Z")
_SPACE = re.compile(r"[ \t]++(?:\\\r?\n[ \t]*+)?")
_LAST_WORD = re.compile(r"\S++[ \t\r]*+(?:\n|\Z|(?:machine|login|account) )")
_BLOCK = re.compile(r"(?P<indicator>[|>][+\d-]{0,2})?[ \t\r]*+(?:#.*)?\n")
_BLOCK_LINE = re.compile(rf"^{MARGIN}(?:- )?(?:(?P<field>[\w$.-]++):(?:[ \t]++|\r?$))?", re.MULTILINE)
_IN_BRACKETS = re.compile(rf"""(?:{_QUOTED})["'`]?(\s*+:)?|([A-Za-z_]\w*+)( ?[:=])?|(\d[\d.]*+)|[\[\]{{}}()]""")


def find_named(text: str) -> Iterator[Finding]:
    """The values in the text that stand under a telling name."""
    done = 0
    for name in _NAME.finditer(text):
        if name.start() >= done and HINT.search(name[0].lower()) and telling(name[0]):
            for found in _after_name(text, name):
                done = max(done, found.end)
                yield found
    yield from _beside_names(text)


def _beside_names(text: str) -> Iterator[Finding]:
    """The values that another field or argument names, as in ``selector="#password", text="…"``."""
    done = 0
    for match in NAMING_FIELD.finditer(text):
        if match.start() < done or not (name := name_in(match[1])):
            continue
        if first := _VALUE_FIRST.search(text, max(0, match.start() - _GLANCE), match.start()):
            yield from judged(text, name, *first.span(1))
        elif field := _VALUE_FIELD.match(text, match.end()):
            bare = _LINE if "\n" in field[0] else _WORD
            for found in _block(text, name, field.end()) or _value(text, name, field.end(), bare):
                done = found.end
                yield found
    for match in _TYPED_INTO.finditer(text):
        if name := name_in(match[1] or match[2]):
            yield from _value(text, name, match.end(), _WORD)


def _after_name(text: str, match: re.Match[str]) -> Iterator[Finding]:
    name, end = match[0], match.end()
    before = text[max(0, match.start() - _GLANCE) : match.start()]
    if assignment := _ASSIGNMENT.match(text, end):
        yield from _assigned(text, name, before, assignment[0], assignment.end())
    elif _NAME_FIELD.search(before[-24:]):
        return  # Its value is in another field.
    elif prompt := _FOR_WHOM.match(text, end):
        yield from _assigned(text, name, before, ": ", prompt.end())
    elif (argument := _ONLY_ARGUMENT.match(text, end)) and _SETTER.search(name):
        yield from _value(text, name, argument.end(), _WORD)
    elif neighbour := _NEIGHBOUR.match(text, end):
        among_pairs = bool(re.search(r"""(?:\[|[\])],)\s*[\[(]\s*b?["']\Z""", before[-40:]))
        if before.endswith(("'", '"')):
            found = _value(text, name, neighbour.end(), re.compile(r"(\d+)"))
            yield from (each for each in found if is_pair(name, each.secret, among_pairs=among_pairs))
    elif name.startswith("--") and (item := _NEXT_ITEM.match(text, end)):
        yield from _value(text, name, item.end(), _WORD)
    elif text.startswith(">", end) and "<" in before[-20:] and not before.endswith("/"):
        yield from _value(text, name, end + 1, _IN_TAG)
    elif (space := _SPACE.match(text, end)) and _takes_next_word(text, name, before, space.end()):
        yield from _value(text, name, space.end(), _WORD)


def _takes_next_word(text: str, name: str, before: str, start: int) -> bool:
    """As a command's flag does, a line of a netrc file, a Dockerfile or redis.conf, and PASSWORD in SQL."""
    rest = text[start : start + _GLANCE]
    if is_code(name, " ", before, rest):
        return False
    if name in DIRECTIVES or (name.lower() == "password" and _QUOTED_WORDS.match(rest)):
        return True
    if name == "password":
        return bool(_NETRC_ENTRY.search(before) and (_LAST_WORD.match(rest) or "machine " in before))
    return name.startswith("--") or (name.isupper() and before.endswith(("ENV ", "setenv ", "WITH ")))


def _assigned(text: str, name: str, before: str, separator: str, start: int) -> list[Finding]:
    rest = text[start : start + _GLANCE]
    # The start of a text in quotes is the start of its first line.
    in_quotes = separator[0] not in "\"']" and bool(_QUOTE_START.search(before[-40:]))
    opens_line = in_quotes or bool(_LINE_START.search(before))
    if _IN_QUOTES.match(rest):
        # In `input("Password: ")` the quote closes a text.
        closes = separator[0] not in "\"'" and re.match(r"""["'](?:[ ,)\]}\n]|\Z)""", rest)
        return [] if closes else _value(text, name, start, _WORD)
    if separator.strip("\"' \t") == ":" and _BLOCK.match(rest):
        return _block(text, name, start) if opens_line or separator[0] in "\"'" else []
    if re.match(r"[|>][+\d-]{0,2}\\+[nr]", rest):
        return []  # The block is read once its line breaks are unescaped.
    if separator == "=" and before.endswith(";") and (found := _value(text, name, start, _IN_CONNECTION_STRING)):
        return found
    if re.match(r"""[\[({]\s*(?:b?["'\[{\]})]|\w+: |\d+[,\]]|\Z)""", rest):
        return _bracketed(text, name, start)
    if is_code(name, separator, before, rest) or (name == "PASS" and ":" in separator):
        return []
    if not opens_line or name.startswith("--"):
        return _value(text, name, start, _WORD)
    if separator != "=":
        return _value(text, name, start, _LINE_IN_QUOTES if in_quotes else _LINE)
    line = _value(text, name, start, _ENV_LINE_IN_QUOTES if in_quotes else _ENV_LINE) if name.isupper() else []
    # The first word is a secret by itself if the line is a command after all.
    return _value(text, name, start, _WORD) + line


def _value(text: str, name: str, start: int, bare: re.Pattern[str]) -> list[Finding]:
    """The value at ``start``: what is in quotes, or else what ``bare`` matches."""
    if re.match(r"\$?\{\{|\$\(|<[\w -]+>", text[start : start + 60]):
        return []
    pattern = _IN_QUOTES if _IN_QUOTES.match(text, start, start + 4) else bare
    for limit in (start + _GLANCE, len(text)):
        if not (match := pattern.match(text, start, limit)):
            return []
        first, last = match.span(match.lastindex or 0)
        if pattern not in (_IN_QUOTES, _IN_TAG, _IN_CONNECTION_STRING, _ENV_LINE):
            last = first + len(_without_punctuation(text[first:last]))
        if not (found := judged(text, name, first, last)):
            break
    return found


def _without_punctuation(value: str) -> str:
    """Less what closes the sentence or the brackets around it."""
    closers = "".join(closer for opener, closer in ("()", "[]", "{}") if opener not in value)
    return value.rstrip(",; \t" + closers)


def _block(text: str, name: str, start: int) -> list[Finding]:
    """YAML's values on the lines below their name: a block scalar, a plain one, a list or a mapping."""
    if not (header := _BLOCK.match(text, start)):
        return []
    if header["indicator"]:
        return _scalar_block(text, name, start)
    found: list[Finding] = []
    skipped_depth: int | None = None
    for line in indented_block(text, header.end()):
        if skipped_depth is not None and line.depth > skipped_depth:
            continue
        opening = _BLOCK_LINE.match(text, line.start - line.depth)
        field, place = (opening["field"], opening.end()) if opening else (None, line.start)
        if field and telling(field):
            break  # The search comes to this name next.
        skipped_depth = line.depth if field and not inherits(name, field) else None
        if skipped_depth is None and not is_code(name, ": ", "", text[place : min(line.end, place + _GLANCE)]):
            found += _scalar_block(text, name, place) or _value(text, name, place, _LINE)
            skipped_depth = line.depth if _BLOCK.match(text, place) and text[place] in "|>" else None
    return found


def _scalar_block(text: str, name: str, start: int) -> list[Finding]:
    header = _BLOCK.match(text, start)
    if not header or not header["indicator"] or telling(name) is Telling.POSSIBLE:
        return []
    lines = list(indented_block(text, header.end()))
    return judged(text, name, lines[0].start, lines[-1].end) if lines else []


def _bracketed(text: str, name: str, start: int) -> list[Finding]:
    """The texts and numbers in a list or an object, less those that only describe the secret."""
    found: list[Finding] = []
    names: list[str | None] = []
    current = name if telling(name) is not Telling.POSSIBLE else None
    for token in _IN_BRACKETS.finditer(text, start):
        *quoted, colon, word, sign, _ = token.groups()
        if token[0] in ("[", "{", "("):
            names.append(current)
        elif token[0] in ("]", "}", ")"):
            names.pop()
            if not names:
                break
            current = names[-1]
        elif colon or sign:
            field, outer = word or next(filter(None, quoted), ""), names[-1]
            if telling(field):
                break  # The search comes to this name next.
            current = outer if outer and inherits(outer, field) else None
        elif word and telling(word):
            break
        elif current and not word:
            found += judged(text, current, *token.span(token.lastindex or 0))
        if token.end() - (found[-1].end if found else start) > 5 * _GLANCE:
            break
    return found
