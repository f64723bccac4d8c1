import importlib
import inspect
import subprocess
import sys

from behave import then, when
from pydantic import BaseModel
from support.documentation import public_members, undescribed

import cleveragents


class Vague(BaseModel):
    """A model whose documentation has one gap of each kind."""

    size: int

    def grow(self, by: int) -> int:
        """Make it larger."""
        raise NotImplementedError

    def shrink(self) -> None:
        pass


@when("I read the documentation of the names that the package exports")
def read_exports(context):
    context.gaps = [gap for name in cleveragents.__all__ for gap in undescribed(name, getattr(cleveragents, name))]


@when('I read the documentation of the recorder in "{module}"')
def read_recorder(context, module):
    context.gaps = list(undescribed("DecisionRecorder", importlib.import_module(module).DecisionRecorder))


@when("I read the documentation of a class that leaves things out")
def read_vague(context):
    context.gaps = list(undescribed("Vague", Vague))


@then("no docstring, argument, result, error or field is undescribed")
def no_gaps(context):
    assert not context.gaps, "\n".join(context.gaps)


@then("these are undescribed:")
def these_gaps(context):
    assert context.gaps == [row["what"] for row in context.table], context.gaps


@when("I set the async service beside the plain one")
def service_twins(context):
    context.plain_members = dict(public_members(cleveragents.DecisionService))
    context.async_members = dict(public_members(cleveragents.AsyncDecisionService))


@when("I set the async snapshot store beside the plain one")
def snapshot_twins(context):
    context.plain_members = dict(public_members(cleveragents.SnapshotStore))
    context.async_members = dict(public_members(type(cleveragents.AsyncDecisionService().snapshots)))


def signature_of(member):
    return inspect.signature(member.fget if isinstance(member, property) else member)


@then("each public member has a twin with the same arguments and types")
def same_arguments(context):
    plain, twins = context.plain_members, context.async_members
    assert plain.keys() == twins.keys(), f"only one of the two has {plain.keys() ^ twins.keys()}"
    for name, member in plain.items():
        ours, theirs = (list(signature_of(each).parameters.values()) for each in (member, twins[name]))
        assert ours == theirs, f"{name}: {ours} != {theirs}"


@then("the twins have the same result type and docstring")
@then('the twins have the same result type and docstring, but for "{different}"')
def same_results(context, different=""):
    for name in context.plain_members.keys() - different.split(", "):
        plain, twin = context.plain_members[name], context.async_members[name]
        assert inspect.iscoroutinefunction(twin), name
        assert signature_of(twin).return_annotation == signature_of(plain).return_annotation, name
        assert twin.__doc__ == plain.__doc__, name


@when('a new Python runs "{statement}"')
def run_statement(context, statement):
    program = f"{statement}\nimport sys\nprint(*sys.modules)"
    context.loaded_modules = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60).split()


@then('it has loaded none of "{packages}"')
@then('it has loaded "{expected}" of "{packages}"')
def loaded_only(context, packages, expected=""):
    loaded = ", ".join(package for package in packages.split(", ") if package in context.loaded_modules)
    assert loaded == expected, loaded
