@slow
Feature: Importing chats and ATIF trajectories

  Scenario: A chat becomes a task, its tool calls and its responses
    Given a chat file named "trip"
    When I import the file
    Then the import reports "trip: 6"
    And the imported plan is:
      | type              | choice                        | parent | after | result  | success |
      | prompt_definition | Weather and trains in Zürich? |        |       |         |         |
      | tool_invocation   | weather(city="Zürich")        | 0      |       | rain    |         |
      | tool_invocation   | trains(to="Zürich")           | 0      |       | no line | False   |
      | response          | Rain, and no trains.          | 0      | 1 2   |         |         |
      | tool_invocation   | weather(day=2)                | 0      | 3     | sun     |         |
      | response          | Sun.                          | 0      | 4     |         |         |
    And each imported turn has the messages before it, the model and the tools as its context
    And the message that no turn answered is kept with the task
    And the import invented no alternative or confidence

  Scenario: What only the last turn holds is kept too
    Given a file that holds [{"role": "user", "content": "Draw"}, {"role": "assistant", "content": [{"url": "a.png"}], "annotations": [1]}]
    When I import the file as "drawing"
    Then the task of "drawing" keeps the unseen fields [{"role": "assistant", "annotations": [1], "content": [{"url": "a.png"}]}]

  Scenario: A last turn's time that cannot be read is kept as it was written
    Given a file that holds [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello", "timestamp": "teatime"}]
    When I import the file as "greeting"
    Then the task of "greeting" keeps the unseen fields [{"role": "assistant", "timestamp": "teatime"}]

  Scenario: Sub-agents hang under the call that started them, and a continuation carries on
    Given a trajectory with an embedded sub-agent, a sub-agent in a file, and a continuation
    When I import the file
    Then the imported plan is:
      | type              | choice                       | parent | after | result      | success |
      | prompt_definition | Audit                        |        |       |             |         |
      | tool_invocation   | delegate(path="é", depth=2)  | 0      |       | handed over |         |
      | subplan_spawn     | Task of inner                | 1      |       |             |         |
      | response          | Done by inner                | 2      |       |             |         |
      | subplan_spawn     | Task of outer                | 1      |       |             |         |
      | response          | Done by outer                | 4      |       |             |         |
      | response          | All clear                    | 0      | 1 3 5 |             |         |
      | response          | Signed off                   | 0      | 6     |             |         |
    And the last imported turn saw "Summary | All clear | Go on"
    And the imported call keeps its time, reasoning and usage

  Scenario: Importing again adds nothing, however the file was saved
    Given I have imported a chat and a trajectory
    When each is saved again in each of these ways:
      | way                           |
      | byte order mark               |
      | CRLF                          |
      | blank lines                   |
      | no final line end             |
      | one line, ASCII only          |
      | other key order               |
      | capitals                      |
      | whole numbers without a point |
    And each is saved again with its time, "2026-03-01T09:30:00Z", written as:
      | time                            |
      | "2026-03-01 09:30:00"           |
      | "2026-03-01t09:30:00.000z"      |
      | "2026-03-01T15:00:00+05:30"     |
      | "2026-03-01 10:30:00 +0100"     |
      | "2026/03/01 09:30 UTC"          |
      | "20260301T093000Z"              |
      | "Sun, 01 Mar 2026 09:30:00 GMT" |
      | 1772357400                      |
    Then importing any of the copies finds the original's plan and adds nothing
    And importing it into an empty store gives the same types, results, times and arguments

  Scenario: Different runs with one name get a plan each
    Given a file of three chats named "trip", of which the first and the last are equal
    When I import the file
    Then the import reports "trip: 6, trip-*: 6, trip: 0"
    When the plan "trip" is erased and I import the file
    Then the import reports "trip: 6, trip-*: 0, trip: 0"

  Scenario: A plan that I name is never mixed with another
    Given a file of three chats named "trip", of which the first and the last are equal
    When I import the file as "mine"
    Then the import reports "mine: 6, mine-2: 6, mine-3: 6"
    When I import the file as "mine"
    Then the import reports "mine: 0, mine-2: 0, mine-3: 0"
    And importing it as "mine-2" is refused and changes nothing

  Scenario: A run that fails halfway leaves nothing, and the runs before it stay
    Given a file of two chats, the second with a value near its end that cannot be stored
    Then the import is refused with "line 2: messages[9]"
    And the store holds only the plans "first"

  @persistent
  Scenario: Processes that import at the same moment add each run once
    When 2 processes import the same chats and a chat of their own, all named alike, at once
    Then every one of those runs is stored once and whole

  @memory
  Rule: The shapes of a file

    Scenario: Every layout of chats is read
      Given I have imported 2 chats of 6 decisions each, as JSON Lines of objects
      When I import the first of them, or both, in each of these layouts:
        | layout              | chats |
        | a list of messages  | 1     |
        | an object           | 1     |
        | a message a line    | 1     |
        | an array of lists   | 2     |
        | an array of objects | 2     |
        | JSON Lines of lists | 2     |
      Then each layout is read in the format "chat" and gives the same plans

    Scenario: Every version of ATIF is read
      Given a file with a trajectory in each version from ATIF-v1.0 to ATIF-v1.8, named after its version
      When I import the file
      Then each trajectory is a run of its name in the format "atif", with 3 decisions added and no warning

    Scenario: A result goes only to the call that it answers
      Given a chat whose results have no id, an unknown id, or come twice
      When I import the file
      Then the imported plan is:
        | type              | choice  | parent | after | result | success |
        | prompt_definition | Go      |        |       |        |         |
        | tool_invocation   | old()   | 0      |       | by name |        |
        | tool_invocation   | lost()  | 0      | 1     |        |         |
        | tool_invocation   | twice() | 0      | 1     | first  |         |
        | response          | End     | 0      | 2 3   |        |         |
      And the last imported turn saw "Go |  | by name |  | stray | first | second"

    Scenario: A compaction replaces what the model saw
      Given a trajectory whose context is replaced by a summary
      When I import the file
      Then the last imported turn saw "Summary | Go on"

    Scenario: Redaction leaves no trace of the text and still adds a run once
      Given a service that redacts each digit as "*"
      And a file of chats about ["PIN 1234", "PIN 5678", "Bern"], each named "card", a line break and its subject
      When I import the file
      Then its runs added [6, 0, 6] decisions
      And the first run is the plan "card PIN ****", whose task is "Weather and trains in PIN ****?"

    Scenario Outline: A reference that <leads> is noted and not followed
      Given a trajectory whose sub-agent and continuation are at <target>
      When I import the file
      Then the import reports "audit: 3"
      And both references are noted with "<reason>"

      Examples:
        | leads              | target                  | reason                  |
        | goes up            | ../outside.json         | leads out of the        |
        | goes up on Windows | ..\outside.json         | leads out of the        |
        | is absolute        | TMP/outside.json        | leads out of the        |
        | is a link          | link.json               | leads out of the        |
        | passes a link      | up/outside.json         | leads out of the        |
        | is a URL           | s3://bucket/run.json    | not the name of a local |
        | is a loop of links | loop.json               | missing                 |
        | is a cycle         | run.json                | already part            |
        | is missing         | gone.json               | missing                 |

    Scenario: References cannot multiply a run
      Given a chain of 20 files, each with an agent of three decisions that refers twice to the next
      When I import the file
      Then its runs added [60] decisions

    Scenario: References cannot nest a run without end
      Given a chain of 60 files, each with an agent of three decisions that refers twice to the next
      When I try to import the first file of the chain
      Then it is refused with a ValidationError naming "nested more than 50 deep", and nothing changes

    Scenario Outline: A broken file gets the place and the cause: <cause>
      Given a file that holds <text>
      Then the import is refused with "<message>"
      And the store holds only the plans ""

      Examples:
        | cause          | text                                                    | message                                       |
        | empty          | \x20                                                    | is empty                                      |
        | cut            | [\n{"role": "user", "content": "SECRET                  | line 2, column 29: not valid JSON; it ends    |
        | comma          | [{"role": "user"},\n]                                   | remove the trailing comma                     |
        | fence          | ```json\n[]\n```                                        | line 1, column 1: not valid JSON; remove the  |
        | Latin-1        | ["\xe9"]                                                | byte 3: this is not UTF-8                     |
        | no run         | {"SECRET": 1}                                           | this is not a run                             |
        | no messages    | {"messages": []}                                        | has no messages                               |
        | role           | [{"role": "user"}, {"role": "SECRET"}]                  | messages[1].role should be 'system'           |
        | call           | [{"role": "assistant", "tool_calls": [{"id": "SECRET"}]}] | messages[0].tool_calls[0] names no tool     |
        | tool_use       | [{"role": "assistant", "content": [{"type": "tool_use"}]}] | has a tool_use that names no tool          |
        | version        | {"schema_version": "ATIF-v2.0"}                         | schema_version should be ATIF-v1.0 to         |
        | reformatted    | [{"format": "cleveragents"}]                            | this export has been reformatted              |
        | no agent       | {"schema_version": "ATIF-v1.8", "steps": []}            | agent is missing                              |

    Scenario: Whatever one value is changed to, a file is imported or refused in our own words
      When I import a chat and a trajectory with each value in turn replaced by each of [null, 1, [{}], "\ud800"]
      Then each of those imports added decisions or was refused with a ValidationError
      And there were refusals, each of which named the file and stored nothing

    Scenario Outline: A broken step gets the place and the cause: <field>
      Given a trajectory whose second step has <field> set to <value>
      Then the import is refused with "<message>"
      And the store holds only the plans ""

      Examples:
        | field     | value                    | message                            |
        | timestamp | "01/02/2026 09:30"       | steps[1].timestamp is not a time   |
        | timestamp | "1 Mar 2026 09:30:00 PM" | steps[1].timestamp is not a time   |
        | step_id   | 7                        | has step_id 7 where 2 is due       |
        | source    | "user"                   | steps[1] has tool_calls            |
        | message   | {"SECRET": 1}            | steps[1].message should be text    |

  @sqlite @runs
  Rule: Real runs

    Scenario: Real chats and trajectories import whole, once, and export as valid ATIF
      When I import every real file of chats and every real trajectory
      Then each real chat has a decision for its task and for each call and response
      And each real chat's last decision has the messages before the last turn as its context
      And the last chat of each file exports as valid ATIF with the same user messages
      And each real trajectory exports as valid ATIF with as many steps of its agent
      And importing the real files again adds nothing
