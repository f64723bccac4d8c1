@frameworks @memory
Feature: Recording through a span processor

  Background:
    Given a tracer whose spans go to a recorder and to the program's own exporter

  Scenario: Spans that get their attributes as they end are recorded, sub-agents under their calls
    When the program emits these spans:
      | span  | in   | kind  | name   | heard    | said        | tokens |
      | run   |      | agent | desk   |          |             | 60 21  |
      | ask   | run  | model |        | Weather? | expert Oslo | 20 7   |
      | call  | run  | tool  | expert | Oslo     | rain        |        |
      | sub   | call | agent | sage   |          |             |        |
      | think | sub  | model |        | Oslo?    | Rain.       | 20 7   |
      | reply | run  | model |        | Weather? | Wet.        | 20 7   |
    And the tracer shuts down
    Then the traced plan is:
      | under | actor | choice             | tokens | result |
      |       | user  | Weather?           |        |        |
      | 0     | desk  | expert(for="Oslo") | 20 7   | rain   |
      | 1     | sage  | Oslo?              |        |        |
      | 2     | sage  | Rain.              | 20 7   |        |
      | 0     | desk  | Wet.               | 20 7   |        |

  Scenario: A run shows up before it ends, without a flush
    When the model answers "Hello." under a root span that stays open
    Then the traced plan comes to hold "Hello."

  Scenario: The recorder says once how to switch content on
    When the program emits these spans:
      | span | kind  |
      | a    | model |
      | b    | model |
    Then flushing the spans succeeds
    And the recorder logged once "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

  Scenario: Foreign spans are not kept, whether they end or not
    When the program emits 2000 foreign spans under a root that stays open, and ends half of them
    Then none of those spans is still in memory

  @sqlite
  Scenario: A busy store holds up no span, and gets them all later
    When the model answers "Hello." while another writer holds the store
    Then flushing the spans succeeds
    And the traced plan comes to hold "Hello."

  Scenario: A closed store breaks no tracing, and what is lost is said
    When the service is closed, and 150 requests of a megabyte each end
    Then the program's own exporter has 150 spans
    And flushing the spans fails
    And the recorder logged "spans were dropped"
    When the tracer shuts down
    Then the recorder logged once "Some spans were never recorded"

  @sqlite
  Scenario: A forked child records its own spans, and not those that wait in its parent
    When the model answers "Hello." under a root span that stays open
    And a forked child's model answers "Me too." and flushes
    Then flushing the spans succeeds
    And the traced answers are "Hello." and "Me too.", once each
