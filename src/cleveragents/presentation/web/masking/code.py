"""Tells source code and prose about a secret from the secret itself, where a value has no quotes."""

from __future__ import annotations

import re

from cleveragents.presentation.web.masking.names import Telling, telling

_TYPE = re.compile(
    r"(?:str|string|String|SecretStr|bytes|int|bool|boolean|number|float|[Aa]ny|dict|list|object|Token|Optional)"
    r"(?: *+(?:[|=,;)\[#]|$|\\n)|, optional)",
    re.MULTILINE,
)
_CALL = re.compile(
    r"(?:await |new |\(|not )?(?P<function>[A-Za-z_][\w.]*+)[(\[](?:$|.*?[)\]](?![\w!@#$%^&*]))", re.MULTILINE
)
_BRACKETED_WORD = re.compile(r"[A-Za-z][a-z\d]*\(\w+\)(?![,;.)])")
_DIGITS_IN_A_WORD = re.compile(r"\d[a-z]+\d|^[A-Z][a-z]*\d")
_REFERENCE = re.compile(
    r"(?:self|this|cls|os|process|settings|config|args|options|request|var)\.\w"
    r"|(?:new|old|raw|current|user|db|default|hashed|plain)_(?:pass(?:word|wd)?|token|secret|key)\b(?!\S*[^\s,;)])"
    r"|<[a-z]+[ >]|(?:lambda|await|not|yield) |\w+ (?:if .* else|or ['\"]|[+%] )"
)
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_.]*+\d?")
_VARIABLE = re.compile(
    r".*\..*|(?:.*_)?(?i:pass(?:word|wd|phrase)?|pwd?|secret|key|token|auth|credentials?|value|arg"
    r"|str|text|data)(?:_.*)?"
    r"|[a-z]+(?:[A-Z][a-z]+)*(?:Pass(?:word)?|Secret|Key|Token)|apikey|.{1,2}"
)
_PROSE = re.compile(r"(?:The|the|An?|an?|Your|your|If|Optional|Whether|This|is|must|not) \w")
_AFTER_A_FLAG = re.compile(
    r"(?:to|or|and|is|if|in|for|with|when|flag|option|directive|setting|argument|PASSWORD|TOKEN|KEY)(?!\S)|-|<"
)
_CONDITION = re.compile(r"\b(?:if|elif|not|and|or|in|is|while|for|as|lambda|class|case|param|type|==) \Z")


def is_code(name: str, separator: str, before: str, rest: str) -> bool:
    """Whether ``rest``, which follows a telling name and its separator, opens with something other than a value."""
    if not separator.strip():
        return bool(_AFTER_A_FLAG.match(rest))
    call = _CALL.match(rest)
    if separator == "=" and name.isupper() and not before.endswith(("(", ", ")):
        return bool(
            call and "." in call["function"] and (_REFERENCE.match(rest) or re.search(r"""["']|\(\)""", call[0]))
        )
    plain_yaml = separator.strip() == ":" and _BRACKETED_WORD.match(rest)
    if call and not plain_yaml and ("." in call["function"] or not _DIGITS_IN_A_WORD.search(call["function"])):
        return True
    if _REFERENCE.match(rest) or name.startswith(("self.", "this.", "cls.")):
        return not rest[:1].isdigit()
    if separator.strip() == ":" and (_TYPE.match(rest) or _PROSE.match(rest) or _CONDITION.search(before)):
        return True
    if not (word := _IDENTIFIER.match(rest)):
        return False
    after = rest[word.end() : word.end() + 1]
    if after.strip() not in ("", ",", ")", "}", ";", "\\"):
        return False
    if "." in word[0].strip(".") and telling(word[0].rpartition(".")[2]):
        return True
    # Only code puts a bare word after a name in quotes.
    if separator[0] in "\"'" or (word[0] == name and separator.strip() == "=" and separator != "="):
        return True
    is_argument = separator.strip() == "=" and not word[0][-1].isdigit()
    if telling(name) is Telling.SURE and not _VARIABLE.fullmatch(word[0]):
        is_argument = False
    return after in (",", ")") and (is_argument or word[0].lower() == name.lower() or bool(_REFERENCE.match(word[0])))
