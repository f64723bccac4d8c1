@frameworks @memory @slow
Feature: Record a framework's runs with one added line
  Each real framework runs the same agent, driven by its own fake model.

  Scenario Outline: A run is recorded with exactly what the model was sent
    Given an agent on <framework>
    And its model answers "Pack for Paris" with
      | text         | calls               | reasoning            |
      | Let me look. | weather(city=Paris) | The weather decides. |
      | Bring a hat. |                     |                      |
    When the agent is run <mode> on "Pack for Paris"
    Then the agent's plan reads
      """
      prompt_definition: Pack for Paris
        tool_invocation: weather(city="Paris") -> sunny in Paris
        response: Bring a hat.
      """
    And each recorded context is what the fake model received
    And the call has the rationale "Let me look." and the reasoning "The weather decides."
    And each turn has its agent, model and token usage, and rests on the turn before
    And each call was in the plan before its tool ran
    And no key or header is anywhere in the plan

    Examples:
      | framework     | mode      |
      | LangGraph     | sync      |
      | LangGraph     | async     |
      | LangGraph     | streaming |
      | Pydantic AI   | sync      |
      | Pydantic AI   | async     |
      | Pydantic AI   | streaming |
      | OpenAI Agents | sync      |
      | OpenAI Agents | async     |
      | OpenAI Agents | streaming |

  @persistent
  Scenario Outline: Parallel calls get their own results, and the next turn rests on them all
    Given an agent on <framework>
    And its model answers "Compare" with
      | text  | calls                                                    |
      |       | weather(city=Oslo) weather(city=Rome) weather(city=Lima) |
      | Rome. |                                                          |
    When the agent is run async on "Compare"
    Then the agent's plan reads
      """
      prompt_definition: Compare
        tool_invocation: weather(city="Oslo") -> sunny in Oslo
        tool_invocation: weather(city="Rome") -> sunny in Rome
        tool_invocation: weather(city="Lima") -> sunny in Lima
        response: Rome.
      """
    And each turn has its agent, model and token usage, and rests on the turn before
    And each recorded context is what the fake model received

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: Failed, malformed and unknown calls are kept beside the retry that worked
    Given an agent on <framework> with retry
    And its model answers "Book" with
      | text    | calls                  |
      |         | weather(city=Atlantis) |
      |         | book(seats=many)       |
      |         | teleport(to=Rome)      |
      |         | book(seats=2)          |
      | Booked. |                        |
    When the agent is run sync on "Book"
    Then the agent's plan reads
      """
      prompt_definition: Book
        tool_invocation: weather(city="Atlantis") -> failed: *no such city*
        tool_invocation: book(seats="many") -> failed: *
        tool_invocation: teleport(to="Rome") -> *teleport*
        tool_invocation: book(seats=2) -> booked 2
        response: Booked.
      """
    And each recorded context is what the fake model received

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: A tool's error that ends the run is recorded
    Given an agent on <framework> with fatal errors
    And its model answers "Go" with
      | calls                  |
      | weather(city=Atlantis) |
    When the agent fails on "Go"
    Then the agent's plan reads
      """
      prompt_definition: Go
        tool_invocation: weather(city="Atlantis") -> failed: *no such city*
      """

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: A request that fails and is retried leaves its kind of error, never its message
    Given an agent on <framework> with retry
    And its model answers "Hello" with
      | text | fails |
      |      | yes   |
      | Hi.  |       |
    When the agent is run sync on "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (no reply) -> failed: ConnectionError
        response: Hi.
      """
    And each recorded context is what the fake model received
    And no key or header is anywhere in the plan

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: An earlier message that is changed in place is recorded as it was at each request
    Given an agent on <framework> with rewriting
    And its model answers "Tour" with
      | text  | calls           |
      |       | book(seats=1)   |
      |       | book(seats=2)   |
      |       | book(seats=3)   |
      |       | book(seats=4)   |
      |       | book(seats=5)   |
      |       | book(seats=6)   |
      |       | book(seats=7)   |
      |       | book(seats=8)   |
      |       | book(seats=9)   |
      | Done. |                 |
    And before each later request, its first call is changed in place to hold
      | data                      | recorded as        |
      | {"a": 1, "b": "old"}      |                    |
      | {"a": 1, "b": "old"}      |                    |
      | {"a": 1, "b": "new"}      |                    |
      | {"a": true, "b": "new"}   |                    |
      | {"a": 1.0, "b": "new"}    |                    |
      | {"b": "new", "a": 1.0}    |                    |
      | {"b": "\ud83d", "a": 1}   | {"b": "�", "a": 1} |
      | {"b": "\ud83d", "a": 2}   | {"b": "�", "a": 2} |
      | {"b": "whole", "a": null} |                    |
    When the agent is run sync on "Tour"
    Then each later context holds that data to the letter

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: Trimmed history is recorded as the model got it
    Given an agent on <framework> with trimming
    And its model answers "Tour" with
      | text  | calls              |
      |       | weather(city=Oslo) |
      |       | weather(city=Rome) |
      | Done. |                    |
    When the agent is run <mode> on "Tour"
    Then each recorded context is what the fake model received
    And the last recorded context lacks "Oslo"

    Examples:
      | framework     | mode      |
      | LangGraph     | sync      |
      | Pydantic AI   | sync      |
      | OpenAI Agents | sync      |
      | Pydantic AI   | streaming |
      | OpenAI Agents | streaming |

  Scenario Outline: An image is kept
    Given an agent on <framework>
    And its model answers "Where is this?" with
      | text  |
      | Rome. |
    When the agent is shown an image with "Where is this?"
    Then the agent's plan reads
      """
      prompt_definition: Where is this? [*]
        response: Rome.
      """
    And each recorded context is what the fake model received

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: A tool that the provider runs is recorded too
    Given an agent on <framework>
    And its model answers "Trains?" with
      | text       | searches |
      | On strike. | yes      |
    When the agent is run sync on "Trains?"
    Then the agent's plan reads
      """
      prompt_definition: Trains?
        tool_invocation: web_search(*query="trains"*) -> *
        response: On strike.
      """

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: Sub-agents hang under the calls that started them
    Given an agent on <framework> with subagent
    And its model answers "Plan" with
      | text  | calls                                           |
      |       | ask_expert(input=North) ask_expert(input=South) |
      | Both. |                                                 |
    And its model answers "North" with
      | text  | calls              |
      |       | weather(city=Oslo) |
      | Oslo. |                    |
    And its model answers "South" with
      | text  | calls              |
      |       | weather(city=Rome) |
      | Rome. |                    |
    When the agent is run <mode> on "Plan"
    Then the agent's plan reads
      """
      prompt_definition: Plan
        tool_invocation: ask_expert(input="North") -> Oslo.
          subplan_spawn: North
            tool_invocation: weather(city="Oslo") -> sunny in Oslo
            response: Oslo.
        tool_invocation: ask_expert(input="South") -> Rome.
          subplan_spawn: South
            tool_invocation: weather(city="Rome") -> sunny in Rome
            response: Rome.
        response: Both.
      """
    And each recorded context is what the fake model received
    And correcting the turn "weather(city="Oslo")" would reach only "Oslo." and "Both."

    Examples:
      | framework     | mode      |
      | LangGraph     | sync      |
      | LangGraph     | async     |
      | LangGraph     | streaming |
      | Pydantic AI   | sync      |
      | Pydantic AI   | async     |
      | Pydantic AI   | streaming |
      | OpenAI Agents | sync      |
      | OpenAI Agents | async     |
      | OpenAI Agents | streaming |

  Scenario Outline: The agent that takes over hangs under the handoff
    Given an agent on <framework> with handoff
    And its model answers "My bill" with
      | text  | calls                 |
      |       | transfer_to_billing() |
      |       | book(seats=1)         |
      | Paid. |                       |
    When the agent is run <mode> on "My bill"
    Then the agent's plan reads
      """
      prompt_definition: My bill
        tool_invocation: transfer_to_billing() -> *
          subplan_spawn: *
            tool_invocation: book(seats=1) -> booked 1
            response: Paid.
      """
    And the turn "Paid." is by "billing"
    And each recorded context is what the fake model received

    Examples:
      | framework     | mode      |
      | Pydantic AI   | sync      |
      | Pydantic AI   | streaming |
      | OpenAI Agents | sync      |
      | OpenAI Agents | streaming |

  Scenario Outline: Each agent in a graph is a subtree, and the one that takes over hangs under the handoff
    Given an agent on LangGraph with handoff
    And its model answers "My bill" with
      | text  | calls                 |
      |       | transfer_to_billing() |
      | Paid. |                       |
    When the agent is run <mode> on "My bill"
    Then the agent's plan reads
      """
      prompt_definition: My bill
        subplan_spawn: Hand over to agent
          tool_invocation: transfer_to_billing() -> transferred
            subplan_spawn: Hand over to billing
              response: Paid.
      """
    And the turn "Paid." is by "billing"
    And each recorded context is what the fake model received

    Examples:
      | mode      |
      | sync      |
      | streaming |

  @persistent
  Scenario Outline: Later turns of a thread continue its plan, also after a restart
    Given an agent on <framework> with threads, recorded without a plan id
    And its model answers "Hello" with
      | text |
      | Hi.  |
    And its model answers "And Rome?" with
      | text   | calls              |
      |        | weather(city=Rome) |
      | Sunny. |                    |
    When the agent is told "Hello" in the thread "trip"
    And the recording process restarts
    And the agent is told "And Rome?" in the thread "trip"
    Then the only plan is named "trip"
    And the agent's plan reads
      """
      prompt_definition: Hello
        response: Hi.
        user_intervention: And Rome?
          tool_invocation: weather(city="Rome") -> sunny in Rome
          response: Sunny.
      """
    And each turn has its agent, model and token usage, and rests on the turn before
    And each recorded context is what the fake model received

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: Threads that share a plan stay apart
    Given an agent on <framework> with threads
    And its model echoes whatever it is told
    When the agent is told "A1" in the thread "a"
    And the agent is told "B1" in the thread "b"
    And the agent is told "A2" in the thread "a"
    Then the agent's plan reads
      """
      prompt_definition: A1
        response: A1!
        user_intervention: A2
          response: A2!
      prompt_definition: B1
        response: B1!
      """

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  @sqlite
  Scenario Outline: A call that waits for approval gets its result when the run is resumed
    Given an agent on <framework> with threads and approval, recorded without a plan id
    And its model answers "Refund me" with
      | text  | calls           |
      |       | refund(order=7) |
      | Done. |                 |
    When the agent is told "Refund me" in the thread "trip"
    And the recording process restarts
    And the waiting call is approved in the thread "trip"
    Then the agent's plan reads
      """
      prompt_definition: Refund me
        tool_invocation: refund(order=7) -> refunded
        validation_response: (waits for a person)
        user_intervention: true
        response: Done.
      """

    Examples:
      | framework     |
      | LangGraph     |

  Scenario Outline: A sub-agent that waits for approval goes on in its own subtree
    Given an agent on <framework> with threads and approval and subagent, recorded without a plan id
    And its model answers "Help" with
      | text  | calls                    |
      |       | ask_expert(input=Refund) |
      | Done. |                          |
    And its model answers "Refund" with
      | text  | calls           |
      |       | refund(order=7) |
      | Paid. |                 |
    When the agent is told "Help" in the thread "trip"
    And the waiting call is approved in the thread "trip"
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: ask_expert(input="Refund") -> Paid.
          subplan_spawn: Refund
            tool_invocation: refund(order=7) -> refunded
            validation_response: (waits for a person)
            user_intervention: true
            response: Paid.
        response: Done.
      """

    Examples:
      | framework     |
      | LangGraph     |

  @sqlite
  Scenario Outline: Concurrent runs that share a recorder do not mix
    Given an agent on <framework><recorded>
    When 12 runs with the same call ids go at once
    Then there are <plans> plans, in which each run has its own task, call, result and answer
    And the service was never called on the event loop
    And the recorder holds nothing of the finished runs

    Examples:
      | framework     | recorded                     | plans |
      | LangGraph     |                              | 1     |
      | LangGraph     | , recorded without a plan id | 12    |
      | Pydantic AI   |                              | 1     |
      | Pydantic AI   | , recorded without a plan id | 12    |
      | OpenAI Agents |                              | 1     |
      | OpenAI Agents | , recorded without a plan id | 12    |

  Scenario Outline: A failure to record stops the run before a tool runs unrecorded
    Given a service that refuses whatever mentions "Rome"
    And an agent on <framework> with retry
    And its model answers "A secret trip" with
      | text  | calls              |
      |       | weather(city=Rome) |
      |       | weather(city=Rome) |
      | Done. |                    |
    When the agent fails on "A secret trip"
    Then the run ended with the service's error, and no tool ran

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  Scenario Outline: With on_error="log" the agent goes on, and the log shows no content
    Given a service that refuses whatever mentions "Rome"
    And an agent on <framework>, whose recorder only logs failures
    And its model answers "A secret trip" with
      | text  | calls              |
      |       | weather(city=Rome) |
      | Done. |                    |
    When the agent is run async on "A secret trip"
    Then the agent answered "Done."
    And the log says that a step was not recorded, without the word "secret"

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  @sqlite
  Scenario Outline: Storage grows with what is new in a run
    When a run of 20 steps and one of 80 are replayed through <framework>
    Then the longer replay takes at most 5 times the space, and every context comes back

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  @runs @sqlite
  Scenario Outline: A real run is replayed whole
    When the shortest of the long real runs is replayed through <framework>
    Then each recorded context is what the fake model received

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |
