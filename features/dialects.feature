@frameworks @memory
Feature: One reader for each dialect
  A framework's reply reads as the provider sent it, whichever API the framework spoke.

  Scenario Outline: A reply with a thought, text and a call: <framework> on <api>
    Given a provider that thinks "Look it up.", says "One moment." and asks for the weather in Oslo
    When <framework> asks it through <api>
    Then the reader finds the thought "Look it up.", the text "One moment." and the call weather {"city": "Oslo"}
    And the reader finds that it ended with "tool_calls", and the exchange's id, model and tokens

    Examples:
      | framework                      | api       |
      | LangChain                      | responses |
      | LangChain                      | messages  |
      | LangChain with standard blocks | responses |
      | LangChain with standard blocks | messages  |
      | Pydantic AI                    | chat      |
      | Pydantic AI                    | responses |
      | Pydantic AI                    | messages  |

  Scenario Outline: A reply that is <how>: <framework> on <api>
    Given a provider whose reply "I cannot" is <how>
    When <framework> asks it through <api>
    Then the reader finds the text "I cannot", ended with "<reason>"

    Examples:
      | framework   | api       | how       | reason  |
      | LangChain   | chat      | a refusal | refusal |
      | LangChain   | responses | a refusal | refusal |
      | LangChain   | messages  | a refusal | refusal |
      | LangChain   | chat      | cut off   | length  |
      | LangChain   | responses | cut off   | length  |
      | LangChain   | messages  | cut off   | length  |
      | Pydantic AI | chat      | a refusal | refusal |
      | Pydantic AI | responses | a refusal | refusal |
      | Pydantic AI | messages  | a refusal | refusal |
      | Pydantic AI | responses | cut off   | length  |

  Scenario Outline: The provider's failure at <tool> is a failure: <framework> on <api>
    Given a provider that runs <tool> twice, and fails the second time
    When <framework> asks it through <api>
    Then the reader finds two calls, with a success and then a failure

    Examples:
      | framework                      | api       | tool             |
      | LangChain                      | responses | a search         |
      | LangChain                      | responses | image generation |
      | LangChain                      | messages  | code             |
      | LangChain with standard blocks | responses | code             |
      | LangChain with standard blocks | responses | image generation |
      | LangChain with standard blocks | messages  | a search         |
      | Pydantic AI                    | responses | a search         |
      | Pydantic AI                    | responses | image generation |
      | Pydantic AI                    | messages  | a search         |
      | Pydantic AI                    | messages  | code             |

  Scenario Outline: A call keeps its namespace: <framework> on <api>
    Given a provider on <api> that calls refund in the namespace "billing"
    When <framework> asks it through <api>
    Then the reader finds only the call refund, with the arguments {"order": 7} and the namespace "billing"

    Examples:
      | framework                      | api       |
      | the provider's client          | responses |
      | the provider's client          | messages  |
      | LangChain                      | responses |
      | LangChain                      | messages  |
      | LangChain with standard blocks | responses |
      | LangChain with standard blocks | messages  |
      | Pydantic AI                    | responses |

  Scenario Outline: A custom tool's call keeps its text: <framework> on <api>
    Given a provider on <api> that calls the custom tool sql with "SELECT 1"
    When <framework> asks it through <api>
    Then the reader finds only the call sql, with the arguments <arguments> and the namespace <namespace>

    Examples:
      | framework                      | api       | arguments              | namespace |
      | the provider's client          | chat      | "SELECT 1"             | null      |
      | the provider's client          | responses | "SELECT 1"             | "db"      |
      | LangChain                      | responses | {"__arg1": "SELECT 1"} | "db"      |
      | LangChain with standard blocks | responses | {"__arg1": "SELECT 1"} | "db"      |

  Scenario Outline: A loop on <api> is exported to ATIF with each thing said once
    Given a provider that asks for the weather in Oslo and Rome, and then answers twice
    When a plain <api> loop, not streamed, hears "What do I pack?" and "Thanks"
    Then the loop's ATIF steps are from "<sources>"

    Examples:
      | api       | sources                                 |
      | chat      | user, agent, agent, user, agent         |
      | responses | user, agent, agent, user, agent         |
      | messages  | system, user, agent, agent, user, agent |

  Scenario: The messages that Anthropic's client sent are imported with their calls and results
    Given a provider that asks for the weather in Oslo and Rome, and then answers twice
    When a plain messages loop, not streamed, hears "What do I pack?" and "Thanks"
    And the loop's plan is replaced by an import of its last request
    Then the loop's record is
      | type              | choice               | result     |
      | prompt_definition | What do I pack?      |            |
      | tool_invocation   | weather(city="Oslo") | Oslo: mild |
      | tool_invocation   | weather(city="Rome") | Rome: mild |
      | response          | Bring a hat.         |            |
