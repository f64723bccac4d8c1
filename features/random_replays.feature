@memory @slow @frameworks
Feature: Any corrected agent ends as a fresh run with that correction would
  A random agent makes parallel calls, runs sub-agents, has tools that raise and hears up to three user turns. It is
  recorded, re-run and replayed, each sync, async or streaming, with a real client over any API that its framework has.
  Before each re-run a person corrects arguments, results, replies or user turns. A refused tool is put in repeat.

  Scenario Outline: A re-run on <framework> equals a fresh run, and does nothing twice
    Then for <count> random agents on <framework>, after each round of corrections:
      | the re-run answers as a fresh run with those corrections does |
      | its standing steps are those that the fresh run records       |
      | no request that has a reply on record reaches the server      |
      | no tool runs twice unasked                                    |
      | each run of a tool is listed as an effect                     |
      | the plan verifies, and claims no tokens that were not spent   |
      | a replay repeats the re-run with no model, tool or write      |
    And between them the agents had
      | parallel calls              |
      | a sub-agent                 |
      | a tool that raises          |
      | several user turns          |
      | streaming                   |
      | corrected arguments         |
      | a corrected result          |
      | a corrected reply           |
      | a corrected user's turn     |
      | a correction in a sub-agent |
      | a refusal                   |

    Examples:
      | framework     | count |
      | LangGraph     | 6     |
      | Pydantic AI   | 6     |
      | OpenAI Agents | 6     |

    @soak
    Examples: Many more
      | framework     | count |
      | LangGraph     | 200   |
      | Pydantic AI   | 200   |
      | OpenAI Agents | 200   |
