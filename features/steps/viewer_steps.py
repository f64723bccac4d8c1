import json
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from unittest import mock
from urllib.parse import urlencode

from behave import given, step, then, when
from support.command import run_command
from support.page_data import rows_of_report, rows_of_tab
from support.report_samples import PLAN
from support.viewer import Client, Tab, page_data, start_viewer

import cleveragents
from cleveragents.presentation.cli.demo import LaptopBuyer
from cleveragents.presentation.cli.ui import database_option

PATIENCE = 120


def patch(context, patcher):
    patcher.start()
    context.add_cleanup(patcher.stop)


def report_text(context):
    cleveragents.write_report(context.svc, PLAN, context.tmp / "report.html")
    return (context.tmp / "report.html").read_bytes().decode()


def held_by(tab):
    return json.dumps([tab.rows, tab.table, tab.messages])


@given("a viewer is running")
def viewer_is_running(context):
    context.viewer = start_viewer(context)


@when("I start the viewer as a process")
def start_process(context):
    command = [sys.executable, "-m", "cleveragents", "ui", "--no-browser", "--port", "0", "--db", context.backend.url]
    context.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    context.add_cleanup(context.process.kill)
    context.viewer = Client(context.process.stdout.readline().strip())
    assert context.viewer.origin.startswith("http://127.0.0.1:")


@when("a client keeps its connection to the run's page open")
def keep_connection(context):
    connection = HTTPConnection("127.0.0.1", context.viewer.port, timeout=PATIENCE)
    context.add_cleanup(connection.close)
    connection.request("GET", context.viewer.target("/run", plan=PLAN))
    with closing(connection.getresponse()) as response:
        assert PLAN in response.read().decode()


@when("I press Ctrl-C in the viewer's terminal")
def interrupt(context):
    context.process.send_signal(signal.SIGINT)


@then('the viewer ends with the status {status:d}, having noted only "{note}"')
def viewer_ends(context, status, note):
    printed, noted = context.process.communicate(timeout=PATIENCE)
    assert (context.process.returncode, printed) == (status, ""), (context.process.returncode, printed, noted)
    assert noted.endswith(f"{note}\n") and noted.count("\n") == 1, noted


@when("I ask for another viewer on the same port")
def same_port(context):
    context.execute_steps(f"When I type: cleveragents ui --no-browser --port {context.viewer.port}")


@then('no "{name}" has been created')
def not_created(context, name):
    assert not (context.tmp / name).exists()


@given("Starlette is not installed")
def no_starlette(context):
    installed = sys.modules["starlette"]
    context.add_cleanup(sys.modules.__setitem__, "starlette", installed)
    sys.modules["starlette"] = None


@then('for the database "{database}" the viewer\'s commands end in "{option}"')
def names_database(context, database, option):
    assert database_option(database) == option, database_option(database)


@given("the server refuses every write from now on")
def server_is_read_only(context):
    name = context.backend.url.rpartition("/")[2]
    context.backend.server.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")


@then('the viewer\'s list, run and download each name "{plan}"')
def pages_name(context, plan):
    viewer = context.viewer
    for answer in (viewer.get("/"), viewer.get("/run", plan=plan), viewer.get("/run/report", plan=plan)):
        assert answer.status == 200 and plan in answer.text, answer


@then("these paths answer with the token, and are refused without it or with that of another viewer:")
def paths_need_token(context):
    viewer, other, context.answers = context.viewer, start_viewer(context), []
    for row in context.table:
        tokens = [{"token": viewer.token}, {}, {"token": ""}, {"token": other.token}, {"token": "é"}]
        answers = [viewer.request(f"{row['path']}?{urlencode({'plan': PLAN} | token)}") for token in tokens]
        assert [answer.status for answer in answers] == [200, 403, 403, 403, 403], row
        assert not any(PLAN in answer.text or viewer.token in answer.text for answer in answers[1:]), row
        context.answers += answers


@then("each of those answers had these headers, and set no cookie:")
def answers_had_headers(context):
    for answer in context.answers:
        assert all(row["holds"] in answer.headers[row["header"]] for row in context.table), answer.headers
        assert "Set-Cookie" not in answer.headers and "unsafe" not in answer.headers["Content-Security-Policy"]


@then("the run's page answers as follows:")
def page_answers(context):
    for row in context.table:
        answer = context.viewer.request(context.viewer.target("/run", plan=PLAN), row["method"], {"Host": row["host"]})
        assert answer.status == int(row["status"]), (row, answer.status)


@then("the viewer answers these addresses with a page that leads back to the list:")
def error_pages(context):
    context.answers = [context.viewer.get(row["path"], plan=row["plan"]) for row in context.table]
    for row, answer in zip(context.table, context.answers, strict=True):
        assert answer.status == int(row["status"]) and row["says"] in answer.text, (row, answer)
        assert f'href="{context.viewer.target("/")}"' in answer.text


@given('the viewer\'s reads fail with the text "{text}"')
def reads_fail(context, text):
    patch(context, mock.patch.object(context.viewer.svc, "get_head", side_effect=RuntimeError(text)))


@then('those pages lack "{one}" and "{other}"')
def pages_lack(context, one, other):
    assert not any(one in answer.text or other in answer.text for answer in context.answers)


@given("a download is stuck in the database")
def stuck_download(context):
    svc, is_stuck, may_go_on, pool = context.viewer.svc, threading.Event(), threading.Event(), ThreadPoolExecutor()
    verify = svc.verify

    def stuck(*arguments, **keywords):
        is_stuck.set()
        may_go_on.wait(PATIENCE)
        return verify(*arguments, **keywords)

    patch(context, mock.patch.object(svc, "verify", stuck))
    context.download = pool.submit(context.viewer.get, "/run/report", plan=PLAN)
    context.add_cleanup(pool.shutdown)
    context.add_cleanup(may_go_on.set)
    assert is_stuck.wait(PATIENCE)


@then("a tab can still open the run")
def still_opens(context):
    assert Tab(context.viewer, PLAN).rows and not context.download.done()


@then('the downloaded "{name}" equals the command\'s report but for the time, and lacks the token')
def download_is_report(context, name):
    answer = context.viewer.get("/run/report", plan=PLAN)
    assert answer.headers["Content-Disposition"] == f'attachment; filename="{name}"'
    assert run_command(context, "report", PLAN, "-o", name).status == 0
    downloaded, written = (
        re.sub(r"Written [\d :-]+", "", text) for text in (answer.text, (context.tmp / name).read_bytes().decode())
    )
    assert downloaded == written and context.viewer.token not in answer.text


@given('a chat whose system prompt is "{prompt}"')
@given('a chat whose call "{tool}" has no outcome yet')
def a_chat(context, prompt="Help the customer.", tool="lookup"):
    question = "Where is my order?"
    context.messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    task = context.svc.record_decision(PLAN, "prompt_definition", "What is the task?", question)
    seen, call = {"messages": context.messages}, {"tool": tool, "arguments": {}, "call_id": "c1"}
    context.call = context.latest = context.svc.record_decision(
        PLAN, "tool_invocation", "What next?", f"{tool}()", task.decision_id, context=seen, metadata=call
    )
    asked = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
    context.messages.append({"role": "assistant", "tool_calls": [asked]})


@step('the call returns "{result}"')
def call_returns(context, result):
    context.svc.record_outcome(context.call.decision_id, success=True, result=result)
    context.messages.append({"role": "tool", "tool_call_id": "c1", "content": result})


@when('the call fails with "{error}"')
def call_fails(context, error):
    context.svc.record_outcome(context.call.decision_id, success=False, error=error)


@step('the model replies "{text}"')
def model_replies(context, text):
    context.latest = context.svc.record_decision(
        PLAN, "response", "What next?", text, context.latest.decision_id, context={"messages": context.messages}
    )
    context.messages.append({"role": "assistant", "content": text})


@given('the reply "{text}" is recorded without its context')
def bare_reply(context, text):
    context.latest = context.svc.record_decision(PLAN, "response", "What next?", text, context.latest.decision_id)


@when('the system prompt becomes "{prompt}"')
def new_prompt(context, prompt):
    context.messages[0] = {"role": "system", "content": prompt}


@when('the reply is corrected to "{text}"')
def reply_corrected(context, text):
    context.svc.correct_decision(context.latest.decision_id, text, reason="It made an order up")


@when('"{text}" is erased behind the viewer\'s back')
def erased(context, text):
    assert context.svc.erase_text(text)


@given("it has the label {name}={value}")
def has_label(context, name, value):
    context.svc.label_plan(PLAN, {name: value})


@when('"{text}" is erased from that label')
def label_erased(context, text):
    context.svc.erase_text(text)


@when("the laptop buyer runs again")
def buyer_runs_again(context):
    buyer = LaptopBuyer(context.svc, PLAN)
    buyer.quotes_are_down = False
    buyer.order()


@then("a new tab gets the same rows although the viewer can list no decisions")
def same_rows_unread(context):
    with mock.patch.object(context.viewer.svc, "list_decisions", side_effect=RuntimeError):
        assert Tab(context.viewer, PLAN).rows == context.tab.rows


@then('the tab is sent a header with "{text}"')
def sent_header(context, text):
    news = context.tab.poll()
    assert news and text in news["header"], news


@when("the call is deleted")
def call_deleted(context):
    context.svc.delete_decision(context.call.decision_id)


@when("the whole chat is deleted")
def chat_deleted(context):
    context.svc.delete_plan(PLAN)


@when("someone edits the call in the database")
def call_edited(context):
    context.backend.sql("UPDATE cleveragents_entries SET body = replace(body, 'lookup', 'refund') WHERE position = 1")


@step("a tab follows it")
def tab_follows(context):
    context.tab = Tab(context.viewer, PLAN)


@when("{count:d} more tabs open it")
def more_tabs(context, count):
    for _ in range(count):
        Tab(context.viewer, PLAN)


@when("the tab asks for the contexts")
def tab_asks(context):
    context.tab.load_contexts()


@then("the tab agrees with a report")
def agrees(context):
    context.tab.load_contexts()
    shown, reported = rows_of_tab(context.tab), rows_of_report(page_data(report_text(context)))
    for one, other in zip(shown, reported, strict=True):
        for name in one | other:
            assert one.get(name) == other.get(name), (one["id"], name, one.get(name), other.get(name))


@then("the tab is sent only the rows {places}, and agrees with a report")
def only_rows(context, places):
    news = context.tab.poll()
    assert not news["whole"] and list(news["rows"]) == places.split(), news
    agrees(context)


@then("the tab is sent the whole run, and agrees with a report")
def whole_run(context):
    assert context.tab.poll()["whole"]
    agrees(context)


@then("the tab is sent nothing more")
def nothing_more(context):
    assert context.tab.poll() is None


@then('the tab has been sent "{text}"')
def was_sent(context, text):
    assert text in "".join(context.tab.received)


@then('the tab has not been sent "{text}"')
def was_not_sent(context, text):
    assert text not in "".join(context.tab.received)


@then('the tab holds "{text}"')
def tab_holds(context, text):
    assert text in held_by(context.tab)


@then('the tab no longer holds "{text}"')
def tab_lacks(context, text):
    assert text in "".join(context.tab.received) and text not in held_by(context.tab)
