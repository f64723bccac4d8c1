"""Times and ages as people and files write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from cleveragents.domain.errors import ValidationError

When = datetime | date | timedelta | str
"""A time, a day, how long ago, or any of them as text."""

_UNITS = ("seconds", "minutes", "hours", "days", "weeks")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_AGE = re.compile(r"(?P<number>\d{1,9}(?:\.\d+)?) *(?P<unit>[a-z]+)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?([-/.]\d{2,4})?( |$)")
_WITH_CLOCK = re.compile(r"(?P<day>.+) (?P<hour>\d\d?):(?P<minute>\d\d)")
_LONGEST_TEXT = 100


def parse_age(text: str) -> timedelta | None:
    """A number and a unit, such as 30d or "2 hours". None for any other text."""
    # A capital M is refused, because it may be meant as months.
    if (written := _AGE.fullmatch(text.strip().lower())) and text.strip()[-1] != "M":
        for unit in _UNITS:
            if unit.startswith(written["unit"]):
                return timedelta(**{unit: min(float(written["number"]), 10**8)})
    return None


def parse_time(text: str) -> datetime:
    """A time in ISO 8601 or e-mail form, naive if it names no zone. Any other text is a `ValueError`."""
    text = text.strip().upper()
    bare = text.removesuffix(" UTC").removesuffix(" GMT")
    try:
        moment = datetime.fromisoformat(bare.replace("/", "-"))
        return moment if bare == text or moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError:
        from email.utils import parsedate_to_datetime  # It is slow to import, and seldom needed.

        # The e-mail parser takes a word that it does not know (PM, CET) for UTC, and marks it as naive.
        moment = parsedate_to_datetime(text)
        if moment.tzinfo is None:
            raise
        return moment


def start_of(when: object, name: str) -> datetime:
    """The time that is meant, in UTC. For a day, that is the local midnight at which it begins."""
    return _moment(when, name, timedelta(0))


def end_of(when: object, name: str) -> datetime:
    """The time that is meant, in UTC. For a day, that is the local midnight at which it ends."""
    return _moment(when, name, timedelta(days=1))


def _moment(when: object, name: str, into_day: timedelta) -> datetime:
    meant = _read(when, name) if isinstance(when, str) else when
    try:
        if isinstance(meant, timedelta) and meant >= timedelta(0):
            return datetime.now(UTC) - meant
        if isinstance(meant, datetime):
            return meant.astimezone(UTC)
        if isinstance(meant, date):
            return datetime.combine(meant + into_day, time.min).astimezone(UTC)
    except (OverflowError, ValueError, OSError):
        # It lies at an end of the calendar, so everything recorded is on one side of it.
        return (datetime.max if isinstance(meant, date) and meant.year > 1970 else datetime.min).replace(tzinfo=UTC)
    raise ValidationError(f'{name} must be a datetime, a date, a timedelta of zero or more, or text such as "7d"')


def _read(text: str, name: str) -> date | timedelta:
    if len(text) <= _LONGEST_TEXT:
        words = " ".join(text.lower().split())
        if _YEAR_LAST.match(words) and parse_age(words.removesuffix(" ago")) is None:
            raise ValidationError(
                f"{name} is ambiguous: either the day or the month may come first; write it as 2027-01-05"
            )
        age = timedelta(0) if words == "now" else parse_age(text.strip().removesuffix(" ago"))
        if age is not None:
            return age
        with suppress(ValueError, OverflowError):
            if day := _day(words):
                return day
            if (written := _WITH_CLOCK.fullmatch(words)) and (day := _day(written["day"])):
                return datetime.combine(day, time(int(written["hour"]), int(written["minute"])))
            if ":" in words or re.match(r"[\d-]+t\d", words):
                return parse_time(text)
    raise ValidationError(
        f"{name} is not a time; write it as 2027-01-05, 2027-01-05T09:30, 7d, 36h, yesterday or tuesday"
    )


def _day(words: str) -> date | None:
    """A weekday is the latest such day, which may be today unless it is called "last"."""
    today = date.today()
    if words in ("today", "yesterday"):
        return today - timedelta(days=words == "yesterday")
    if written := _YEAR_FIRST.fullmatch(words):
        return date(*map(int, written.groups()))
    if len(words) == len("20270105") and words.isdecimal():
        return date.fromisoformat(words)
    name = words.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            return today - timedelta(days=(today.weekday() - number) % 7 or (0 if name == words else 7))
    return None
