@memory
Feature: The public names
  An editor explains every name that a user can import, and shows the async service as it shows the plain one.

  Scenario: Every public name says what it takes, gives and raises
    When I read the documentation of the names that the package exports
    Then no docstring, argument, result, error or field is undescribed

  Scenario Outline: The <framework> recorder says what it takes, gives and raises
    When I read the documentation of the recorder in "cleveragents.integrations.<module>"
    Then no docstring, argument, result, error or field is undescribed

    @frameworks
    Examples:
      | framework     | module        |
      | LangChain     | langchain     |
      | Pydantic AI   | pydantic_ai   |
      | OpenAI Agents | openai_agents |
      | OpenTelemetry | opentelemetry |

  Scenario: Missing documentation is noticed
    When I read the documentation of a class that leaves things out
    Then these are undescribed:
      | what                       |
      | Vague.size: no description |
      | Vague.grow: argument by    |
      | Vague.grow: result         |
      | Vague.grow: errors         |
      | Vague.shrink: no docstring |

  Scenario: Every method of the service has an async twin
    When I set the async service beside the plain one
    Then each public member has a twin with the same arguments and types
    And the twins have the same result type and docstring, but for "close, in_transaction, iter_decisions, replay, rerun, run, transaction"

  Scenario: Every method of the snapshot store has an async twin
    When I set the async snapshot store beside the plain one
    Then each public member has a twin with the same arguments and types
    And the twins have the same result type and docstring

  Scenario Outline: A program pays only for the names that it uses
    When a new Python runs "<statement>"
    Then it has loaded <loaded> of "pydantic, sqlalchemy, alembic, typer"

    Examples:
      | statement                                | loaded     |
      | import cleveragents                      | none       |
      | from cleveragents import DecisionService | "pydantic" |
      | import cleveragents.presentation.cli     | "typer"    |
