@memory
Feature: Importing and exporting OpenTelemetry traces

  Scenario: Requests and the tools beside them become turns, and an agent's total is not counted again
    Given a file of traces, a span a line, children first:
      | span  | in    | kind  | name    | heard    | said                        | tokens | error |
      | run   |       | agent | desk    |          |                             | 40 14  |       |
      | ask   | run   | model |         | Weather? | weather Oslo, weather Mordor | 20 7   |       |
      | one   | run   | tool  | weather | Mordor   |                             |        | lost  |
      | two   | run   | tool  | weather | Oslo     | rain                        |        |       |
      | reply | run   | model |         | Weather? | Rain.                       | 20 7   |       |
      | twin  | reply | model |         |          |                             | 20 7   |       |
    When I import the traces
    Then the traced plan is:
      | under | actor | choice                | tokens | result | success |
      |       | user  | Weather?              |        |        |         |
      | 0     | desk  | weather(for="Oslo")   | 20 7   | rain   | True    |
      | 0     | desk  | weather(for="Mordor") |        |        | False   |
      | 0     | desk  | Rain.                 | 20 7   |        |         |
    And importing the traces again adds nothing

  Scenario: A request counts once though a second instrumentor reports it in a trace of its own
    Given a file of traces, a span a line, children first:
      | span   | in  | kind  | emitter        | heard | said   | tokens |
      | run    |     | agent |                |       |        |        |
      | chain  | run | model | ChatOpenAI     | Hi    | Hello. |        |
      | client |     | model | ChatCompletion | Hi    | Hello. | 20 7   |
      | again  | run | model | ChatOpenAI     | Hi    | Hello. | 30 7   |
      | idle   | run | agent |                |       |        |        |
    When I import the traces
    Then the traced plan is:
      | choice | tokens |
      | Hi     |        |
      | Hello. | 20 7   |
      | Hello. | 30 7   |

  Scenario: Traces of one session join one plan, and a failed request is no turn
    Given a file of traces, a span a line, children first:
      | span | session | kind  | heard | said   | error      |
      | a    | s1      | model | Hi    | Hello. |            |
      | b    | s1      | model | Bye   |        | overloaded |
    When I import the traces
    Then the traced plan is named "s1"
    And the traced plan is:
      | under | choice     | success |
      |       | Hi         |         |
      | 0     | Hello.     |         |
      | 0     | Bye        |         |
      | 2     | (no reply) | False   |

  Scenario: A trace that is imported while it is written waits for its root, and counts once
    Given a file of traces, a span a line, children first:
      | span  | in  | session | kind  | name    | heard    | said         | tokens |
      | run   |     | s1      | agent | desk    |          |              |        |
      | ask   | run |         | model |         | Weather? | weather Oslo | 20 7   |
      | one   | run |         | tool  | weather | Oslo     | rain         |        |
      | reply | run |         | model |         | Weather? | Rain.        | 30 7   |
    When I import the traces each time a span is written
    Then 3 of those imports say "wait for a root span"
    And the traces have made one plan, of 50 input tokens

  Scenario: A trace that another service began does not wait
    Given a file of traces, a span a line, children first:
      | span | in     | server | kind  | heard | said   | tokens |
      | run  | caller | yes    | agent |       |        |        |
      | ask  | run    |        | model | Hi    | Hello. | 20 7   |
    When I import the traces
    Then the traces have made one plan, of 20 input tokens

  Scenario: A trace whose root never comes is read in the end, and a part of a chain is no turn
    Given a file of traces, a span a line, children first:
      | span | in   | kind  | emitter        | heard | said   | tokens |
      | ask  | lost | model | ChatOpenAI     | Hi    | Hello. | 20 7   |
      | part | lost | chain | RunnableAssign |       |        |        |
    When the file of traces has been still for 2 hours
    And I import the traces
    Then the traces have made one plan, of 20 input tokens
    And the traced plan is:
      | choice |
      | Hi     |
      | Hello. |

  Scenario: Spans without content give a record that says how to switch it on
    Given a file of traces, a span a line, children first:
      | span | kind  | tokens |
      | a    | model | 20 7   |
    When I import the traces
    Then the import and the last traced turn both say "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

  Scenario Outline: Traces that cannot be read are refused
    Given a file that holds {"resourceSpans": [{"scopeSpans": [{"spans": [<span>]}]}]}
    Then the import is refused with "<message>"

    Examples:
      | span                                                   | message                          |
      | {"traceId": "a1", "spanId": "b2", "name": "GET /"}     | none of its 1 spans is a model's |
      | {"traceId": "a1"}                                      | spans[0].spanId is missing       |
      | {"traceId": "a1", "spanId": "b2", "parentSpanId": "b2"} | its parents form a circle        |

  @runs
  Scenario Outline: What <file> emitted comes out as two parallel calls and an answer
    When I import the real traces "<file>"
    Then the traced plan begins:
      | under | choice                               | tokens | success  |
      |       | Weather in Paris and Atlantis?       |        |          |
      | 0     | get_weather(city="Paris")            | 20 7   | <first>  |
      | 0     | get_weather(city="Atlantis")         |        | <second> |
      | 0     | Paris is sunny; Atlantis is unknown. | 20 7   |          |

    Examples:
      | file                    | first | second |
      | adk-latest              | True  | False  |
      | agent-framework-content | True  | False  |
      | strands-default         | True  | False  |
      | strands-long            | True  | False  |
      | openai-openinference    |       |        |
      | openai-openllmetry      |       |        |
      | openai-both             |       |        |

  @runs
  Scenario: Events that the SDK dropped make the context partial
    When I import the real traces "strands-long"
    Then the import and the last traced turn both say "27 of the span's events were dropped"

  @frameworks
  Scenario Outline: An export is valid OTLP and comes back the same, with ids in <spelling>
    Given a conversation with parallel calls, odd results, sub-agents, a failed request and a later prompt
    When I export that conversation as OTLP, which opentelemetry-proto accepts
    Then with its ids in <spelling> it imports to the same turns, calls, results, times and tokens

    Examples:
      | spelling    |
      | hexadecimal |
      | base64      |
