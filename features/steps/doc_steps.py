import re
import subprocess
import sys
import textwrap
from pathlib import Path

from behave import given, then, when

from cleveragents.infrastructure.database.tables import metadata_for

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^(?P<left_out> *<!-- not run -->\n)? *```(?:python|py)\b.*\n(?P<code>(?s:.*?))^ *```$", re.M)


def script_of(page):
    """The page's code at its own line numbers, so that a traceback points into the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        if not block["left_out"]:
            gap = text.count("\n", 0, block.start("code")) - script.count("\n")
            script += "\n" * gap + textwrap.dedent(block["code"])
    return script


@given("the Python blocks of the README and of each page under docs")
def gather_examples(context):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    context.page_scripts = {page: script for page in pages if (script := script_of(page))}
    assert ROOT / "README.md" in context.page_scripts, "the README has no example"


@when("each page's blocks are run in order, as one program in an empty folder")
def run_examples(context):
    context.page_errors = failures = []
    for number, (page, script) in enumerate(context.page_scripts.items()):
        folder = context.tmp / str(number)
        folder.mkdir()
        (folder / "example.py").write_text(script, encoding="utf-8")
        command = [sys.executable, "example.py"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
        if done.returncode:
            failures.append(done.stderr.replace(str(folder / "example.py"), str(page.relative_to(ROOT))))


@then("no page's program ends in an error")
def check_examples(context):
    assert not context.page_errors, "\n".join(context.page_errors)


@then('the production guide\'s "{opening}" names every table that the library has on PostgreSQL')
def check_tables(context, opening):
    guide = (ROOT / "docs/how-to/production.md").read_text(encoding="utf-8")
    statement = guide[guide.index(opening) :].partition(";")[0]
    named, tables = set(re.findall(r"cleveragents_\w+", statement)), set(metadata_for("postgresql").tables)
    assert named == tables, f"it differs in {sorted(named ^ tables)}"
