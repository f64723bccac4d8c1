Feature: A plan has labels
  Labels say whose run a plan is and what it was for.

  Background:
    Given I record "a"
    And I label the plan with {"user": "ada", "urgent": ""}

  Scenario: Labels join those already there, and leave the history alone
    Given I keep the plan's head as "before"
    And I record "b" with plan_id "other"
    When I have another service label the plan with {"tier": "gold", "user": "bob"}
    Then the labels of "plan" are {"user": "bob", "urgent": "", "tier": "gold"}
    And the labels of "other" are {}
    And the plan's head is <before>
    And the plan's history verifies

  Scenario: Labels that the plan already has wait for no writer
    When I enter a transaction block
    And I record "b"
    And another thread starts to label the plan with {"user": "ada"}
    And the other thread finishes
    And the transaction block ends
    Then the labels of "plan" are {"user": "ada", "urgent": ""}

  @persistent
  Scenario: Labels that the plan already has write nothing, and a listing takes no query for each plan
    Then giving the labels {"user": "ada"} in a transaction only reads
    And listing 600 more labelled plans takes fewer than 12 queries

  Scenario: Labels wait for a plan's first decision
    When I label the plan "next" with {"user": "bob"}
    Then the list of plans is ["plan"]
    When I record "b" with plan_id "next"
    Then the labels of "next" are {"user": "bob"}

  Scenario: Labels are undone with their block, and a refusal leaves the block usable
    When I enter a transaction block
    And I label the plan with {"user": "bob"}
    And I enter a transaction block
    And I label the plan with {"user": "eve", "tier": "gold"}
    And the transaction block raises an error
    And I try to label the plan with 255 numbered tags
    And the transaction block ends
    Then the labels of "plan" are {"user": "bob", "urgent": ""}

  Scenario: An async service labels a plan
    Given an async service on the store
    When I await a decision "b" with plan_id "next"
    Then awaiting the labels {"user": "bob"} for "next" in a transaction gives them back

  Scenario: Labels hold any text, up to their limits
    Given a service whose settings are max_plan_id_length 600
    And "id" stands for 600 different four-byte characters
    And "name" stands for 128 different four-byte characters
    And "value" stands for 512 different four-byte characters
    When I record "b" with plan_id <id>
    And I label the plan <id> with {<name>: <value>, "a\u0000\u0001": <the first 256 characters of Unicode>}
    Then the labels of <id> are {<name>: <value>, "a\u0000\u0001": <the first 256 characters of Unicode>}

  Scenario: Labels that cannot be stored are refused whole
    Given "long name" stands for "n" repeated 129 times
    And "long value" stands for "v" repeated 513 times
    Then each of these attempts is refused and changes nothing:
      | attempt                                          | error           | naming                   |
      | label the plan with ["urgent"]                   | ValidationError | must map text to text    |
      | label the plan with {"ok": "", "n": 1}           | ValidationError | labels['n'] must be text |
      | label the plan with <a dict with None as a key>  | ValidationError | name must be text        |
      | label the plan with {" ": "x"}                   | ValidationError | must not be blank        |
      | label the plan with {"n": <a lone surrogate>}    | ValidationError | surrogate                |
      | label the plan with {<long name>: ""}            | ValidationError | 128 characters           |
      | label the plan with {"n": <long value>}          | ValidationError | 512 characters           |
      | label the plan with 255 numbered tags            | ValidationError | at most 256 labels       |

  Scenario: Names and values are redacted
    Given a service that redacts "4111" as "[card]"
    And I record "b" with plan_id "paid"
    When I label the plan "paid" with {"user": "holder of 4111", "card 4111": ""}
    Then the labels of "paid" are {"user": "holder of [card]", "card [card]": ""}
    When I try to label the plan with {"4111": "one", "[card]": "two"}
    Then it is refused with a ValidationError naming "two labels", and nothing changes

  Scenario Outline: No trace of a label is left after I <erase>
    Given "secret" stands for "zq-ada@example.com"
    And I label the plan "<plan>" with {"user": <secret>}
    Then the secret can be found in the store
    When I <erase>
    Then the secret is nowhere in the store
    When I record "b" with plan_id "<plan>"
    Then the labels of "<plan>" are {}

    Examples:
      | plan      | erase                           |
      | plan      | delete the plan                 |
      | unstarted | delete the plan "unstarted"     |
      | plan      | prune what is older than 0 days |
      | unstarted | prune what is older than 0 days |

  Scenario: Pruning spares recent labels that wait for a decision
    Given the clock is set back 41 days
    And I label the plan "old" with {"user": "bob"}
    And the clock is put right
    And I label the plan "new" with {"user": "eve"}
    When I prune what is older than 30 days
    Then the call returns ["old"]
    When I record "b" with plan_id "new"
    Then the labels of "new" are {"user": "eve"}

  Scenario: Labels travel with an export, and the value given later stands
    Given I label the plan with {"note": "a\u0000é"}
    And I export the labelled plan
    When I label the plan with {"user": "bob", "tier": "gold"}
    And I import the labelled plan
    Then the labels of "plan" are {"user": "bob", "urgent": "", "note": "a\u0000é", "tier": "gold"}
    When I delete the plan
    Given the clock is set back 1 days
    And I label the plan with {"user": "eve"}
    And the clock is put right
    And I import the labelled plan
    Then the labels of "plan" are {"user": "ada", "urgent": "", "note": "a\u0000é"}
    And the plan's history verifies

  @persistent
  Scenario: Labels commit and roll back with the host's transaction
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    And I record "b" with plan_id "order"
    When I join the host's transaction
    And I label the plan "order" with {"user": "eve"}
    And the host rolls back
    Then the labels of "order" are {}
    When I label the plan "order" with {"tier": "gold"}
    And the host commits
    And I leave the host's transaction
    Then the labels of "order" are {"tier": "gold"}

  @postgres
  Scenario Outline: Labels are kept when the connection dies <moment> their commit
    Given my service reaches the server through a proxy
    Then with the connection cut <moment> its commit, each of these changes is made exactly once:
      | change                              | entries | returns |
      | label the plan with {"user": "bob"} | 0       | null    |
    And the labels of "plan" are {"user": "bob", "urgent": ""}

    Examples:
      | moment |
      | before |
      | after  |

  @postgres
  Scenario: A block that only labels is not reported as kept when its commit was lost
    Given my service reaches the server through a proxy
    When I enter a transaction block
    And I label the plan with {"user": "bob"}
    Then with the connection cut before its commit, ending the block says that it changed only labels, so run it again
    And the labels of "plan" are {"user": "ada", "urgent": ""}

  @sqlite
  Scenario: The command line shows labels as text
    Given I label the plan with {"note": "\u001b[2J"}
    When I type: cleveragents plans
    Then its output has "user=ada, urgent, note=\x1b[2J"
    When I type: cleveragents plans --json
    Then its output has ""labels":{"user":"ada","urgent":"","

  @memory
  Scenario: A report shows labels as text, with credentials masked
    Given the laptop order, with a failure and a correction
    And I label the plan "order-17" with {"user": "ada", "urgent": "", "note": "<b>hi</b>"}
    And I label the plan "order-17" with {"old": "was hunter2-Zq81", "password": "hunter2-Zq81"}
    When I write its page
    Then the page's file holds "<bdi>user=ada</bdi>"
    And the page's file holds "<bdi>urgent</bdi>"
    And the page's file holds "note=&lt;b&gt;hi&lt;/b&gt;"
    And the page's file lacks "hunter2-Zq81"
