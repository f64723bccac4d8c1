@frameworks @memory @slow
Feature: The record of a LangGraph run is true
  The real clients talk to a scripted provider.

  Scenario Outline: A reply is kept with its id, tokens and native form, and a cache hit is not paid for
    Given a cached LangChain model on the <api> API that answers "Hi."
    When that LangChain model is asked the same thing twice
    Then LangChain's first reply is recorded as the provider sent it, and the second as a cache hit

    Examples:
      | api       |
      | chat      |
      | responses |
      | messages  |

  Scenario Outline: A reply that ends early keeps its text and the reason
    Given LangChain's provider on the <api> API <ends> "Not today."
    When a LangChain agent is run <how>
    Then LangChain's last turn says "<text>" and ended with "<reason>"

    Examples:
      | api       | ends           | how                | text       | reason  |
      | chat      | refuses with   | plainly            | Not today. | refusal |
      | responses | refuses with   | as an async stream | Not today. | refusal |
      | messages  | refuses with   | as a stream        | Not today. | refusal |
      | chat      | cuts off after | as an async stream | Not today. | length  |
      | responses | cuts off after | plainly            | Not today. | length  |
      | messages  | cuts off after | as a stream        | Not today. | length  |

    Examples: LangChain drops the text
      | api  | ends         | how         | text      | reason  |
      | chat | refuses with | as a stream | (no text) | refusal |

  Scenario Outline: An abandoned stream keeps what was read
    Given LangChain's provider on the <api> API answers "Hello there"
    When the program leaves LangChain's stream after the first word
    Then LangChain's last turn says "Hello" and ended with "abandoned"

    Examples:
      | api       |
      | chat      |
      | responses |
      | messages  |

  Scenario Outline: A stream that breaks inside a graph keeps what had arrived
    Given LangChain's provider on the chat API drops the connection after "Hello there"
    When a LangChain agent is run <how>, and loses its connection
    Then LangChain's last turn failed, having brought "Hello there"

    Examples:
      | how                |
      | as a stream        |
      | as an async stream |

  Scenario: Cancelling a run is not a guardrail's doing
    Given LangChain's provider on the chat API answers "Hello there"
    When a LangChain agent is cancelled just after the model has answered
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: Hello there
        error_recovery: (failed) -> failed: CancelledError
      """

  Scenario Outline: A tool that the provider runs is recorded with its arguments and how it went
    Given LangChain's provider on the <api> API <runs> "owls"
    When a LangChain agent is run <how>
    Then LangChain's record has a call of <tool> with the <argument> "owls", which <went>

    Examples:
      | api       | runs                | how                | tool             | argument | went   |
      | responses | draws               | plainly            | image_generation | prompt   | worked |
      | responses | draws               | as a stream        | image_generation | prompt   | worked |
      | responses | fails to draw       | as an async stream | image_generation | prompt   | failed |
      | responses | fails to search for | plainly            | web_search       | query    | failed |
      | messages  | fails to search for | plainly            | web_search       | query    | failed |
      | messages  | searches for        | as a stream        | web_search       | query    | worked |

  Scenario Outline: A person's verdict on a hosted MCP call hangs under it
    When LangChain's provider asks for leave to call "pay", and a person <gives> it
    Then LangChain's call of "pay" has the verdict "<verdict>" under it, and the result "<result>"

    Examples:
      | gives    | verdict  | result                   |
      | approves | approved | paid                     |
      | rejects  | rejected | not run: it was rejected |

  Scenario Outline: Signatures, artifacts and times are kept
    Given LangChain's provider on the <api> API signs its thinking "c2VhbA==" and asks for the rainfall
    When a LangChain agent is run <how>
    Then LangChain's reply comes back from the record with the signature "c2VhbA=="
    And LangChain's tool message comes back from the record with an artifact of 3 mm
    And LangChain's model calls have durations, and the tool's times lie between them

    Examples:
      | api       | how                |
      | responses | plainly            |
      | responses | as a stream        |
      | messages  | plainly            |
      | messages  | as an async stream |

  Scenario Outline: The settings and tools are those that the provider saw
    Given a LangChain model on the <api> API whose <setting> is <value>
    When a LangChain agent is run plainly
    Then LangChain's record and the provider both have the tool "rainfall", and <value> as <setting>

    Examples:
      | api       | setting        | value             |
      | chat      | stop           | ["END"]           |
      | responses | reasoning      | {"effort": "low"} |
      | messages  | stop_sequences | ["END"]           |
      | messages  | container      | "container_7"     |

  Scenario: Parallel nodes rest on what came before them, and not on each other
    When a graph answers "Split.", then "North." beside "South.", then "Both."
    Then the turn "Both." is all that rests on "North."
    And the turn "Both." is all that rests on "South."

  Scenario: A fork does not rest on the abandoned branch
    When a graph answers "Plan." and "Old.", and a fork between the two answers "New."
    Then LangGraph's turn "New." rests directly on "Plan." alone

  Scenario: A node without a model fails
    When a graph's only node raises "no stock"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (failed) -> failed: ValueError: no stock
      """

  Scenario: Middleware replaces an answer
    When LangChain middleware replaces the answer "The code is 42." with "I cannot say."
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: The code is 42. -> failed: blocked by the guardrail censor
          invariant_enforced: blocked
      """
