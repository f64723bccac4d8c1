"""Every check of the project. `nox` runs the default ones; `nox --list` shows them all."""

import os
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import nox

nox.needs_version = ">=2026.10.20"
nox.options.default_venv_backend = "uv|virtualenv"
# The scenarios take longest, so they come first in this file and the other checks run beside them.
nox.options.parallel = 2

# uv installs no bytecode, so with this set every process that a test starts would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

ROOT = Path(__file__).parent
REPORTS = ROOT / "build" / "reports"
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
EXTRAS = PROJECT["project"]["optional-dependencies"]
TO_RUN = [*PROJECT["project"]["dependencies"], *EXTRAS["postgres"], *EXTRAS["ui"]]
WITH_EXTRAS = f".[{','.join(PROJECT['project']['optional-dependencies'])},ui]"


def groups(*names):
    return nox.project.dependency_groups(PROJECT, *names)


def behave(session, *arguments):
    reports = ("--junit", "--junit-directory", REPORTS / session.name)
    session.run("python", "-m", "features.support.parallel", *reports, *arguments, *session.posargs)


def wheelhouse(session, pip, folder):
    """Fetch what building and installing need, and return the variables that make pip look only there.

    Reading the index takes most of an installation's time, and the Robot suites install several times.
    """
    # Hatchling asks for editables when it builds in editable mode.
    to_build = [*PROJECT["build-system"]["requires"], "editables"]
    session.run(pip, "wheel", "--wheel-dir", folder, *to_build, *TO_RUN, external=True, silent=True)
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}


@nox.session(allow_parallel=True)
def unit_tests(session):
    """Run the Behave scenarios on each back end. Takes feature files and Behave's options."""
    session.install("-e", WITH_EXTRAS, *groups("test", "frameworks"))
    behave(session)


@nox.session(allow_parallel=True)
def traced_frameworks(session):
    """Record Strands and Microsoft Agent Framework through their spans. They need other versions than the rest."""
    session.install("-e", ".[opentelemetry,postgres,ui]", *groups("test", "traced-frameworks"))
    reports = ("--junit", "--junit-directory", REPORTS / session.name)
    session.run("behave", *reports, "--tags=@traced", "features/traced_frameworks.feature", *session.posargs)


@nox.session(allow_parallel=True)
def lint(session):
    """Check style and formatting with Ruff."""
    session.install(*groups("lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session(allow_parallel=True)
def types(session):
    """Check the source with mypy in strict mode."""
    session.install("-e", WITH_EXTRAS, "langgraph", "pytest", *groups("lint"))
    session.run("mypy")


@nox.session(allow_parallel=True)
def layers(session):
    """Check which layer may import which."""
    session.install("-e", ".", *groups("lint"))
    session.run("lint-imports")


@nox.session(allow_parallel=True)
def docs(session):
    """Build the manual; a warning is a failure."""
    session.install(*groups("docs"))
    session.run("mkdocs", "build", "--strict")


@nox.session(allow_parallel=True)
def integration_tests(session):
    """Run the Robot suites on the built wheel, installed outside the checkout. Takes suite files."""
    session.install(*groups("integration"))
    reports = REPORTS / session.name
    with tempfile.TemporaryDirectory(prefix="cleveragents-installed-") as folder:
        dist, venv = Path(folder, "dist"), Path(folder, "venv")
        programs = venv / Path(session.bin).name
        session.run("python", "-m", "venv", venv)
        offline = wheelhouse(session, programs / "pip", Path(folder, "wheels"))
        session.run("python", "-m", "build", "--outdir", dist, env=offline, silent=True)
        wheel = next(dist.glob("*.whl"))
        install = (programs / "pip", "install", "--no-compile", f"{wheel}[postgres,ui]")
        session.run(*install, env=offline, external=True, silent=True)
        suites = [ROOT / suite for suite in session.posargs or ["robot"]]
        # Not session.run, which would put the session's own programs first on PATH.
        robot = subprocess.run(
            [Path(session.bin, "robot"), "--outputdir", reports, "--xunit", "TESTS-robot.xml", *suites],
            cwd=folder,
            env={**os.environ, **offline, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "DIST": str(dist)},
        )
    if robot.returncode:
        session.error(f"Robot failed; see {reports / 'log.html'}")
    if strict := os.environ.get("CLEVERAGENTS_STRICT"):
        for skip in ElementTree.parse(reports / "TESTS-robot.xml").iter("skipped"):
            if strict != "except-runs" or "CLEVERAGENTS_RUNS" not in skip.get("message"):
                session.error(f"CLEVERAGENTS_STRICT forbids this skip: {skip.get('message')}")


@nox.session(default=False)
def soak(session):
    """Run the long scenarios, tagged @soak."""
    session.install("-e", WITH_EXTRAS, *groups("test", "frameworks"))
    behave(session, "--tags=@soak")


@nox.session(default=False, venv_backend="virtualenv")
def lowest(session):
    """Run the scenarios on the lowest declared version of each dependency, without the agent frameworks."""
    session.install("-e", ".", *(need.replace(">=", "==") for need in TO_RUN), *groups("test"))
    behave(session, "--tags=not @frameworks")


@nox.session(default=False)
def benchmark(session):
    """Time the library with asv."""
    session.install("-e", WITH_EXTRAS, *groups("benchmark", "frameworks"))
    session.run("python", "-m", "benchmarks.suite", "--asv", *session.posargs)


@nox.session(default=False)
def compare(session):
    """Measure the library beside its peers and print the ratios."""
    session.install(WITH_EXTRAS, *groups("peers", "frameworks"))
    session.run("python", "-m", "benchmarks.compare", *session.posargs)


@nox.session(default=False)
def compare_recorders(session):
    """Measure the framework recorders beside LangGraph's SQLite checkpointer."""
    session.install(WITH_EXTRAS, *groups("peers", "frameworks"))
    session.run("python", "-m", "benchmarks.adapters", *session.posargs)
