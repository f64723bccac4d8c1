@frameworks @memory
Feature: A Pydantic AI agent is replayed, and re-run after a correction
  The agent is in support/frameworks/pydantic_ai_buyer.py. Its real client talks to a scripted server.

  Scenario Outline: A conversation recorded one way is replayed another way
    Given a Pydantic AI buyer on <api> whose model calls email and research
    And the buyer was recorded through <recorded> for "Order from acme" and "Order from bolt"
    When the buyer is replayed through <replayed>
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer's last output has "bolt asks 5"

    Examples:
      | api       | recorded          | replayed          |
      | chat      | sync              | run_stream        |
      | chat      | run_stream        | iter              |
      | responses | run               | run_stream_events |
      | responses | run_stream_events | sync              |
      | messages  | iter              | run_stream        |
      | messages  | run_stream        | run               |

  Scenario Outline: The model is told again exactly what a tool told it
    Given a Pydantic AI buyer on messages whose model calls quote
    And the buyer's quote tool <behaves>
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer's last output has "<heard>"

    Examples:
      | behaves                      | heard          |
      | returns nothing              | Heard          |
      | returns a Pydantic model     | validUntil     |
      | returns a picture among text | image/png      |
      | returns a ToolReturn         | acme           |
      | raises ModelRetry            | Ask later.     |
      | raises ToolFailed            | They are shut. |
      | fails to validate something  | string_type    |

  Scenario Outline: A tool's error that ended the run ends the replay
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer's quote tool <behaves>
    And the buyer allows no retries
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer is stopped by <error>, saying "<words>"

    Examples:
      | behaves           | error               | words       |
      | raises KeyError   | KeyError            | acme        |
      | raises ModelRetry | ToolRetriesExceeded | max retries |

  Scenario Outline: Another capability has the same effect in a replay, once
    Given a Pydantic AI buyer on <api> whose model calls quote
    And the buyer's quote tool <behaves>
    And the buyer has a capability that <acts>
    And the buyer was recorded through run for "Order from acme" and "Order from bolt"
    When the buyer is replayed through run
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer's last output has "<heard>"

    Examples:
      | api       | behaves         | acts                          | heard        |
      | chat      | returns text    | adds to each result           | bolt asks 5! |
      | chat      | returns text    | turns down each result        | Not that.    |
      | chat      | returns text    | stops each call               | Not that.    |
      | chat      | raises KeyError | recovers from a tool's error  | No quote.    |
      | chat      | returns text    | keeps the last three messages | asks 5       |
      | responses | returns text    | lets the provider search      | bolt asks 5  |
      | messages  | returns text    | lets the provider search      | bolt asks 5  |

  Scenario Outline: A call that paused pauses again, with the same question
    Given a Pydantic AI buyer on chat whose model calls quote and email
    And a quote <pauses>, and the buyer's manager <verdict>
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer's last output has "<heard>"
    When the buyer is re-run through run
    Then the buyer ends as it did when recorded, with no request and no tool

    Examples:
      | pauses                          | verdict  | heard          |
      | needs approval                  | approves | acme asks 5    |
      | needs approval                  | edits    | zeta asks 5    |
      | needs approval                  | rejects  | Too dear.      |
      | asks from inside its tool       | approves | acme asks 5    |
      | asks from inside its tool       | edits    | zeta asks 5    |
      | asks from inside its tool       | rejects  | Too dear.      |
      | asks a handler within the run   | approves | acme asks 5    |
      | asks a handler within the run   | edits    | zeta asks 5    |
      | asks a handler within the run   | rejects  | Too dear.      |
      | waits for a result from outside | answers  | Told by phone. |
      | waits for one within the run    | answers  | Told by phone. |

  Scenario Outline: What a tool did to its own run is done again without it
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer has a capability that is loaded on demand
    And the buyer's output function signs
    And a quote also <acts>
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer's last output has "[Offer(vendor='acme'"

    Examples:
      | acts               |
      | enqueues a message |
      | loads a capability |
      | submits the output |

  Scenario Outline: A different verdict never gets the old result
    Given a Pydantic AI buyer on chat whose model calls quote
    And a quote asks from inside its tool, and the buyer's manager <then>
    And the buyer was recorded through run for "Order from acme"
    When the buyer's manager now <now>
    And the buyer is replayed through run
    Then the buyer is stopped by DivergenceError, saying "rerun()"
    When the buyer is re-run through run with {"repeat": ["quote"]}
    Then the buyer made 1 request(s) and ran <tools>
    And the buyer's plan stands as a fresh run would leave it, and replays

    Examples:
      | then     | now      | tools      |
      | approves | rejects  | nothing    |
      | approves | edits    | quote zeta |
      | rejects  | approves | quote acme |

  Scenario: An approval with other metadata does not get the old result
    Given a Pydantic AI buyer on chat whose model calls quote
    And a quote needs approval, and the buyer's manager approves
    And the buyer's manager adds the note "up to 5"
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer ends as it did when recorded, with no request and no tool
    When the buyer's manager adds the note "up to 9"
    And the buyer is re-run through run
    Then the buyer is stopped by RepeatedEffectError, saying "got another answer"
    When the buyer is re-run through run with {"repeat": ["quote"]}
    Then the buyer made 0 request(s) and ran quote acme

  Scenario Outline: A corrected call runs once, beside its reply's thinking, and its neighbour does not run again
    Given a Pydantic AI buyer on <api> whose model calls quote and email
    And the buyer was recorded through run for "Order from acme"
    When the vendor in the buyer's quote call is corrected to "zeta"
    And the buyer is re-run through <mode>
    Then the buyer made 1 request(s) and ran quote zeta
    And the provider was last sent the thinking signature and "zeta asks 5"
    And the buyer's plan stands as a fresh run would leave it, and replays

    Examples:
      | api       | mode              |
      | responses | run_stream        |
      | messages  | run_stream_events |

  Scenario: A provider that keeps the history is sent the corrected call
    Given a Pydantic AI buyer on responses whose model calls quote
    And the buyer leaves its history to the provider
    And the buyer was recorded through run for "Order from acme"
    When the vendor in the buyer's quote call is corrected to "zeta"
    And the buyer is re-run through run
    Then the provider was last sent the thinking signature and "zeta asks 5"

  Scenario: A corrected result passes through the hooks, as the tool's own would
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer has a capability that adds to each result
    And the buyer was recorded through run for "Order from acme"
    When the result of the buyer's quote call is corrected to "acme asks 4"
    And the buyer is re-run through sync
    Then the buyer's last output has "acme asks 4!"
    And the buyer made 1 request(s) and ran nothing
    And the buyer's plan stands as a fresh run would leave it, and replays

  Scenario Outline: A correction of a call that pauses is approved anew
    Given a Pydantic AI buyer on chat whose model calls quote
    And a quote asks from inside its tool, and the buyer's manager approves
    And the buyer was recorded through run for "Order from acme"
    When the <part> the buyer's quote call is corrected to "zeta"
    And the buyer is re-run through run
    Then the buyer made 1 request(s) and ran <tools>
    And the buyer's plan stands as a fresh run would leave it, and replays

    Examples:
      | part      | tools      |
      | vendor in | quote zeta |
      | result of | nothing    |

  Scenario Outline: A corrected reply is what later turns build on
    Given a Pydantic AI buyer on <api> whose model calls quote
    And the buyer was recorded through run for "Order from acme" and "Order from bolt"
    When the buyer's reply about acme is corrected to "Too dear."
    And the buyer is re-run through <mode>
    Then the buyer made 2 request(s) and ran nothing
    And the buyer's plan stands as a fresh run would leave it, and replays

    Examples:
      | api       | mode       |
      | responses | run        |
      | messages  | run_stream |

  Scenario: After a corrected order, the email is refused until it is kept
    Given a Pydantic AI buyer on chat whose model calls quote and email
    And the buyer was recorded through run for "Order from acme"
    When the buyer's order "Order from acme" is corrected to "Order from zeta"
    And the buyer is re-run through run with {"repeat": ["quote"]}
    Then the buyer is stopped by RepeatedEffectError, saying "email"
    When the buyer is re-run through run with {"repeat": ["quote"], "keep": ["email"]}
    Then the buyer's last output has "zeta asks 5"
    And the buyer's plan stands as a fresh run would leave it, and replays

  Scenario: A sub-agent is entered again for a correction beneath it
    Given a Pydantic AI buyer on chat whose model calls email and research
    And the buyer was recorded through run for "Order from acme"
    When the vendor in the buyer's quote call is corrected to "zeta"
    And the buyer is re-run through run
    Then the buyer made 2 request(s) and ran quote zeta
    And the buyer's plan stands as a fresh run would leave it, and replays

  Scenario Outline: An output function does not run again, and its output keeps its classes
    Given a Pydantic AI buyer on chat whose model calls no tool
    And the buyer's output function <acts>
    And the buyer was recorded through <recorded> for "Order from acme"
    When the buyer is replayed through <replayed>
    Then the buyer ends as it did when recorded, with no request and no tool
    And the buyer's last output has "<output>"

    Examples:
      | acts                       | recorded   | replayed   | output               |
      | signs                      | run        | run        | [Offer(vendor='acme' |
      | signs                      | run        | run_stream | [Offer(vendor='acme' |
      | signs                      | run_stream | run        | [Offer(vendor='acme' |
      | asks for a retry once      | run        | run        | [Offer(vendor='acme' |
      | hands over to a researcher | run        | run        | acme asks 5          |

  Scenario: A handoff is entered again for a correction beneath it
    Given a Pydantic AI buyer on chat whose model calls no tool
    And the buyer's output function hands over to a researcher
    And the buyer was recorded through run for "Order from acme"
    When the vendor in the buyer's quote call is corrected to "zeta"
    And the buyer is re-run through run
    Then the buyer made 1 request(s) and ran quote zeta
    And the buyer's plan stands as a fresh run would leave it, and replays

  Scenario: An output that cannot be made again stops the replay
    Given a Pydantic AI buyer on chat whose model calls no tool
    And the buyer's output function returns an open connection
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer is stopped by DivergenceError, saying "have it return plain data"
    And the buyer made 0 request(s) and ran nothing

  Scenario: Structured output is corrected like a call
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer's output is an offer
    And the buyer was recorded through run for "Order from acme"
    When the vendor in the buyer's final_result call is corrected to "zeta"
    And the buyer is re-run through run_stream
    Then the buyer's last output has "Offer(vendor='zeta'"
    And the buyer made 0 request(s) and ran nothing

  Scenario Outline: A reply that a spare model gave is replayed, and the first model is tried again only for what is new
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer's first model is down, and a <fallback> has a spare
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run_stream
    Then the buyer ends as it did when recorded, with no request and no tool
    When the vendor in the buyer's quote call is corrected to "zeta"
    And the buyer is re-run through run
    Then the buyer made 2 request(s) and ran quote zeta
    And the buyer's plan stands as a fresh run would leave it, and replays

    Examples:
      | fallback      |
      | FallbackModel |
      | ModelFallback |

  Scenario: A run that met its usage limit meets it again, and goes on under a higher one
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer's usage limits are {"input_tokens_limit": 30}
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer is stopped by UsageLimitExceeded, saying "input_tokens=40"
    When the buyer's usage limits are {"input_tokens_limit": 50, "count_tokens_before_request": true}
    And the buyer is re-run through run
    Then the buyer's last output has "acme asks 5"
    And the buyer made 0 request(s) and ran nothing

  Scenario: A run resumes after an outage without running its tools again
    Given a Pydantic AI buyer on responses whose model calls quote and email
    And the buyer's provider fails after the tools have run
    And the buyer was recorded through run for "Order from acme"
    When the buyer's provider works after the tools have run
    And the buyer is re-run through run
    Then the buyer made 1 request(s) and ran nothing
    And the buyer's last output has "acme asks 5"

  Scenario: A redacted result is replayed as it was stored
    Given a Pydantic AI buyer on chat whose model calls quote
    And the buyer's service redacts "asks 5"
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer's last output has "acme [x]"
    And the buyer made 0 request(s) and ran nothing

  Scenario: An agent without its recorder is stopped
    Given a Pydantic AI buyer on messages whose model calls quote
    And the buyer was recorded through run for "Order from acme"
    When the buyer loses its recorder
    And the buyer is re-run through run_stream
    Then the buyer is stopped by DivergenceError, saying "no recorder follows"
    And the buyer made 0 request(s) and ran nothing

  Scenario: A guardrail's own agent is stopped
    Given a Pydantic AI buyer on chat whose model calls no tool
    And the buyer has a capability that asks an agent of its own
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed through run
    Then the buyer is stopped by DivergenceError, saying "no recorder follows"
    And the buyer made 0 request(s) and ran nothing

  Scenario: A run in the program's own thread pool is stopped
    Given a Pydantic AI buyer on chat whose model calls email
    And the buyer was recorded through run for "Order from acme"
    When the buyer is replayed in a thread pool of the program's own
    Then the buyer is stopped by DivergenceError, saying "began outside that block"
    And the buyer made 0 request(s) and ran nothing

  Scenario: A run outside the block is left alone
    Given a Pydantic AI buyer on chat whose model calls email
    And the buyer was recorded through run for "Order from acme"
    When the buyer records another service's run in a thread while its plan is replayed
    Then the buyer made 2 request(s) and ran email acme
