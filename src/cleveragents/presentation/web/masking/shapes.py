"""Finds the credentials that their own shape, or the command around them, gives away.

Every pattern runs in linear time: a run of characters is either bounded, or accepted whatever follows it,
or can be entered at one place only. Recorders shorten text with "…", so a credential cut there counts too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from cleveragents.presentation.web.masking.findings import Finding, finding_at
from cleveragents.presentation.web.masking.names import is_placeholder

_TOKEN = r"[\w-]"


def _word(prefix: str) -> str:
    """A prefix that does not end another word; an escape such as ``\\n``, ``%3D`` or a colour is no word."""
    starts = (r"(?<![A-Za-z0-9]{})", r"(?<=\\[nrt]{})", r"(?<=%[0-9A-F]{{2}}{})", r"(?<=[\[;0-9][0-9]m{})")
    return prefix + "(?:" + "|".join(start.format(prefix) for start in starts) + ")"


def _body(characters: str, least: int) -> str:
    return rf"(?:{characters}{{{least},}}|{characters}{{2,{least}}}+(?=…))"


# Each alternative opens with a plain character, which lets the engine skip to the candidates.
_PREFIXED = [
    r"sk-(?:ant|proj|svcacct|admin|or|lf)-" + rf"(?=[a-z-]{{0,40}}+[A-Z0-9_…]){_body(_TOKEN, 12)}",
    _word("sk-") + rf"(?=[\w-]{{0,40}}?(?:[A-Z0-9]|[a-z]{{20}}|…)){_body(_TOKEN, 20)}",
    r"sk_(?:live|test)_" + _body("[A-Za-z0-9]", 10),
    r"rk_(?:live|test)_" + _body("[A-Za-z0-9]", 10),
    r"whsec_" + _body("[A-Za-z0-9+/=]", 20),
    r"gh[pousr]_" + _body("[A-Za-z0-9]", 20),
    r"github_pat_" + _body(r"\w", 20),
    r"gl(?:pat|ptt|rt|dt|cbt)-" + _body(r"[\w.-]", 20),
    r"xox[abcdeprs]-" + _body(_TOKEN, 10),
    r"xapp-\d-" + _body(_TOKEN, 10),
    _word("A[KS]IA") + _body("[A-Z0-9]", 16) + "(?![a-z])",
    _word("AIza") + _body(_TOKEN, 30),
    r"ya29\." + _body(r"[\w.-]", 20),
    r"GOCSPX-" + _body(_TOKEN, 20),
    _word("hf_") + _body("[A-Za-z0-9]", 30),
    _word("npm_") + _body("[A-Za-z0-9]", 30),
    r"pypi-Ag" + _body(_TOKEN, 30),
    _word("gsk_") + _body("[A-Za-z0-9]", 30),
    _word("xai-") + _body("[A-Za-z0-9]", 30),
    _word("r8_") + _body("[A-Za-z0-9]", 30),
    r"pplx-" + _body("[A-Za-z0-9]", 30),
    r"nvapi-" + _body(_TOKEN, 30),
    r"tvly-" + _body(_TOKEN, 20),
    r"lsv2_(?:pt|sk)_" + _body(r"\w", 20),
    r"do[opr]_v1_" + _body("[a-f0-9]", 40),
    r"dckr_pat_" + _body(_TOKEN, 20),
    r"shp(?:at|ca|pa|ss)_" + _body("[a-fA-F0-9]", 30),
    _word("dapi") + "[a-f0-9]{32,}",
    _word(r"hvs\.") + _body(_TOKEN, 24),
    _word(r"SG\.") + _body(r"[\w.-]", 40),
    r"AGE-SECRET-KEY-1" + _body("[A-Z0-9]", 40),
    _word("eyJ") + r"[\w-]{8,1000}+(?:\.[\w-]{2,}+(?:\.[\w-]*+){0,3}|(?=…))",
]

_RANDOM = r"(?=[\w+/.~-]{0,64}?\d)(?=[\w+/.~-]{0,64}?[A-Za-z])" + _body(r"[\w+/.~=-]", 16)

# In each pattern below, the group that matches is the secret, and the rest of the match stays.
_IN_URL = (
    r"""://(?!\[)[^\s:/"]{0,256}+:"""
    # An unescaped "@" or "/" in a password is common. What follows "@" without a dot or port is no sure host.
    r"""(?:([^\s/"@]++@[^\s/"@.:]{0,64}+/[^\s"@]{1,256}+)(?<!/)@"""
    r"""|([^\s/"]+)@|(?!\d+[/?#,;…])([^\s@"…]{1,256}+)[@…])""",
    r"://(?=[\w-]{0,64}?\d)([\w-]{24,}+)@",
)
_IN_LINK = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{8,})",
    r"discord(?:app)?\.com/api/webhooks/([\w/-]{20,})",
    r"telegram\.org/bot(\d{5,20}:[\w-]+)",
    rf"[?&]key=({_RANDOM})",
    r"[?&](?:sig|Signature|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{16,})",
)
_IN_HEADER = (
    rf"Bearer ({_RANDOM})",
    rf"bearer ({_RANDOM})",
    rf"BEARER ({_RANDOM})",
    rf"Basic ({_RANDOM})",
    r"""ookie: ([\w.-]{1,64}+=[^\s"'`\\;]{1,4096}+(?:; [\w.-]{1,64}+=[^\s"'`\\;]{1,4096}+){0,64}+)""",
)
_ARGUMENT = r"""["']?((?<=")[^"\n]++|(?<=')[^'\n]++|[^\s"'`\\]++)"""
_PIPED = r"""([^\n|]{1,200}?)["']? ?\| ?(?:sudo )?"""
_SQL_VALUE = r"""["']?((?<=")[^"\n]++|(?<=')(?:[^'\n]|'')++|(?<= )[\w$#]++…?)"""
_IN_COMMAND = (
    rf"mysql\w{{0,8}} [^\n]{{0,200}}?(?<= )-p{_ARGUMENT}",
    rf"sshpass -p ?{_ARGUMENT}",
    rf"docker login [^\n]{{0,200}}?(?<= )-p {_ARGUMENT}",
    rf"redis-cli [^\n]{{0,200}}?(?<= )-a {_ARGUMENT}",
    r"""curl [^\n]{0,200}?(?<= )(?:-u|--user) ["']?[^\s:]{1,64}+:([^\s"'\\]+)""",
    rf"""echo (?:-[en]{{1,2}} )?["']?[\w.$-]{{1,64}}+:{_PIPED}chpasswd""",
    rf"""echo (?:-[en]{{1,2}} )?["']?{_PIPED}(?:passwd --stdin|[^\n|]{{0,100}}?--password-stdin)""",
    r"""chpasswd <<<? ?(?:["']?\w{1,20}+["']?\n)?["']?[\w.$-]{1,64}+:([^\s"'\\]++)""",
    rf"IDENTIFIED (?:WITH \w{{1,40}}+ )?BY (?:PASSWORD |(?!RANDOM |VALUES )){_SQL_VALUE}",
    # In lower case these words are also prose, so the statement must name an account first.
    *(
        rf"{verb} [^\n]{{1,200}}? identified (?:with \w{{1,40}}+ )?by {_SQL_VALUE}"
        for verb in ("create user", "alter user", "grant")
    ),
    # A line of .pgpass from its port on. IPv6 addresses and log lines can look the same.
    r":(?:\d{4,5}|\*):(?!(?:[\da-f]{1,4}\b:?){3}|DEBUG|INFO|WARN|ERROR)(?:[A-Za-z_*][\w.@-]{0,63}+:){2}"
    r"""((?:\\[:\\]|[^\s:"'\\]){1,256}+)(?=["'\r\n]| >|\Z)""",
)
_PATTERNS = [
    (label, re.compile("|".join(alternatives), re.ASCII))
    for label, alternatives in (
        ("token", _PREFIXED),
        ("password", _IN_URL),
        ("token", _IN_LINK),
        ("credential", _IN_HEADER + _IN_COMMAND),
    )
]


def find_shapes(text: str) -> Iterator[Finding]:
    """The credentials in the text that need no name to be recognised."""
    for label, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            found = finding_at(text, *match.span(match.lastindex or 0), label)
            if not is_placeholder(found.secret):
                yield found
