import calendar
import json
import os
import time
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

from behave import given, then

from cleveragents import Settings
from cleveragents.application.finding.filtering import check_filters


def read(typed):
    return check_filters({"since": typed, "until": typed}, Settings())


@given('"{plan_id}" belongs to the user "{user}"')
def belongs(context, plan_id, user):
    context.svc.label_plan(plan_id, {"user": user})


@then('its JSON names "{names}"')
def json_names(context, names):
    def name(item):
        place = f":{item['sequence_number']}" if "sequence_number" in item else ""
        return item.get("key") or item["plan_id"] + place

    assert context.command.status == 0, context.command.errors
    found = ", ".join(map(name, json.loads(context.command.text))) or "nothing"
    assert found == names, found


@given('the local zone is "{zone}"')
def local_zone(context, zone):
    # Cleanups run last to first, so the zone is read again after the variable has been put back.
    context.add_cleanup(time.tzset)
    variable = patch.dict(os.environ, TZ=zone)
    variable.start()
    context.add_cleanup(variable.stop)
    time.tzset()


@then('"{typed}" runs from {since} to {until}')
def runs_from(context, typed, since, until):
    found = read(typed)
    assert (found.since, found.until) == (datetime.fromisoformat(since), datetime.fromisoformat(until)), found


@then("each weekday is the latest such day, and never today if it is called last")
def weekdays(context):
    for number, name in enumerate(calendar.day_name):
        for typed, days_ago in ((name, range(7)), (f"last {name[:3]}", range(1, 8))):
            day = read(typed).since.astimezone().date()
            assert day.weekday() == number and (date.today() - day).days in days_ago, (typed, day)


@then('"{short}" and "{long}" are {hours:d} hours ago')
def ages(context, short, long, hours):
    for typed in short, long:
        before, found, after = datetime.now(UTC), read(typed).since, datetime.now(UTC)
        assert before <= found + timedelta(hours=hours) <= after, (typed, found)
