@sqlite
Feature: Answer "why did it do that?" from a terminal

  Rule: Reading a plan

    Background:
      Given the shop plan, in which a payment rests on a choice of vendor

    @persistent
    Scenario: The tree shows what rests on what, and what stands out
      When I type: cleveragents tree shop
      Then the command prints:
        """
        #0 What is the task? → Buy laptops
        ├─ #1 Which vendor? → Acme
        │  ├─ #2 Get a quote? → quote() [failed]
        │  └─ #4 Pay? → pay() [irreversible]
        └─ #3 Tell the team? → email()
        """

    Scenario: Why gives the alternatives and reasons of all that led to a decision, and nothing else
      When I type: cleveragents why shop:2
      Then the command prints:
        """
        shop:2 rests on 2 earlier decisions.

        #0 What is the task?
          chose        Buy laptops

        #1 Which vendor?
          chose        Acme
          instead of   Globex
          or           Initech
          because      The cheapest
          confidence   0.0

        #2 Get a quote? [failed]
          chose        quote()
          error        Timed out
        """

    Scenario: Impact marks the irreversible steps
      When I type: cleveragents impact shop:1
      Then the command prints:
        """
        #2 Get a quote? → quote() [failed]
        #4 Pay? → pay() [irreversible]
        2 decisions rest on shop:1; 1 is irreversible.

        A correction undoes no effect. 1 irreversible step has run:
          #4 Pay? → pay() [irreversible]
        """

    Scenario: A context reads as a conversation
      When I type: cleveragents context shop:2
      Then the command prints:
        """
        messages:
          [0] user
            │ Buy laptops
            │ for 40 people
          [1] assistant
            │ Acme it is
        temperature: 1.0
        """

    Scenario: A diff shows only what changed
      When I type: cleveragents diff shop:1 shop:2
      Then the command prints:
        """
        changed context.messages[0].content
        @ line 2, after: Buy laptops
        - for 30 people
        + for 40 people
        added context.messages[1]
        + assistant
        +   │ Acme it is
        changed context.temperature
        - 1
        + 1.0
        """

    Scenario: A search quotes a match that the row does not show
      When I type: cleveragents search initech
      Then the command prints:
        """
        shop:1  Which vendor? → Acme
                instead of: Initech
        """

    Scenario: Why shortens a long history to its start and its last steps
      Given a chain of 12 decisions to draw
      When I type: cleveragents why chain:11
      Then its output has "… 5 more; --all shows them"
      And its output names the steps 0, 6, 7, 8, 9, 10, 11

    Scenario: Verification fails on an edited decision
      Given someone edits the vendor's rationale in the database
      When I type: cleveragents verify shop
      Then its output has "FAILED verification"
      And its exit status is 1

    Scenario: Mermaid gets solid arrows from parents and dotted ones from dependencies
      When I type: cleveragents tree shop --format mermaid
      Then its output has "d0 --> d1"
      And its output has "d1 -.-> d4"

    @persistent
    Scenario Outline: A decision goes by several names
      When I type: cleveragents show <name> --json
      Then its JSON has the sequence numbers 1

      Examples:
        | name                       |
        | shop:1                     |
        | 01ARZ3NDEKTSV4RRFFQ69G5BAV |
        | bav                        |

    Scenario Outline: Lists come as JSON
      When I type: cleveragents <command> --json
      Then its JSON has the sequence numbers <numbers>

      Examples:
        | command           | numbers       |
        | log shop          | 0, 1, 2, 3, 4 |
        | log shop --last 2 | 3, 4          |
        | tree shop         | 0, 4, 1, 3, 2 |
        | why shop:4        | 0, 1, 4       |
        | impact shop:1     | 2, 4          |
        | search initech    | 1             |

    Scenario Outline: A mistake gets one message and changes nothing
      When I type: cleveragents <command>
      Then the command fails, saying "<message>"
      And the shop plan is as it was

      Examples:
        | command                                 | message                       |
        | log shap                                | there is no plan 'shap'       |
        | verify shap                             | there is no plan 'shap'       |
        | show shop:5                             | its numbers run from 0 to 4   |
        | show AV                                 | several ids end in 'AV'       |
        | show zzz                                | no decision's id ends in      |
        | delete "" --yes                         | blank                         |
        | context shop:0                          | no context is kept for shop:0 |
        | search acme --type whim                 | strategy_choice               |
        | delete shop --yes                       | erase it with --plan          |
        | delete shop:1 --plan shop --yes         | either a decision or --plan   |
        | correct shop:1 " " --reason why --yes   | blank                         |
        | prune --older-than 0 --yes              | a number and a unit           |
        | prune --older-than 6M --yes             | a number and a unit           |
        | export shop -o store.db                 | belongs to a database         |
        | report shop -o store.db-wal             | belongs to a database         |
        | export shop -o nowhere/shop.jsonl       | there is no folder nowhere    |
        | import missing.json                     | missing.json is not a file    |

    Scenario: The tree passes through a deleted decision
      When I type: cleveragents delete shop:1 --yes
      And I type: cleveragents tree shop
      Then the command prints:
        """
        #0 What is the task? → Buy laptops
        ├─ #2 Get a quote? → quote() [failed]
        ├─ #3 Tell the team? → email()
        └─ #4 Pay? → pay() [irreversible]
        """

    Scenario: A deleted decision's number does not name the next one
      When I type: cleveragents delete shop:1 --yes
      And I type: cleveragents show shop:1
      Then the command fails, saying "was deleted"

  Rule: Nothing changes until the person has seen what would

    Background:
      Given the shop plan, in which a payment rests on a choice of vendor

    Scenario Outline: Any answer but yes changes nothing
      When I answer "<answer>" to: cleveragents <command>
      Then its output has "<preview>"
      And the command fails, saying "Nothing was changed"
      And the shop plan is as it was

      Examples:
        | command                            | answer | preview                        |
        | correct shop:1 Globex --reason why | n      | #4 Pay? → pay() [irreversible] |
        | delete shop:1                      | maybe  | #1 Which vendor? → Acme        |
        | delete --plan shop                 | no     | its 5 decisions                |
        | prune --older-than 0s              | n      | shop                           |

    @persistent
    Scenario: A correction supersedes what was shown
      When I answer "y" to: cleveragents correct shop:1 Globex --reason "Out of stock"
      Then its output has "This supersedes 3 decisions"
      When I type: cleveragents tree shop
      Then the command prints:
        """
        #0 What is the task? → Buy laptops
        ├─ #1 Which vendor? → Acme [superseded by #5]
        │  ├─ #2 Get a quote? → quote() [failed] [superseded by #5]
        │  └─ #4 Pay? → pay() [irreversible] [effect unknown] [superseded by #5]
        ├─ #3 Tell the team? → email()
        └─ #5 Which vendor? → Globex [corrects #1]
        """

    Scenario: Pruning spares a plan that was not on the list
      When a new plan is recorded before I agree to: cleveragents prune --older-than 0s
      Then the only plan left is the new one

    Scenario: A correction does not supersede what was recorded after the question
      When the agent builds on the vendor before I agree to: cleveragents correct shop:1 Globex --reason why
      Then the command fails, saying "run this again"
      And nothing in the shop plan is superseded

  Rule: Erased text can be cleared from the files

    Background:
      Given the shop plan, in which a payment rests on a choice of vendor

    Scenario: Compacting clears what a service left in the files
      Given a service that does not scrub its files has deleted the shop plan
      And the database's files still hold "The cheapest"
      When I type: cleveragents compact
      Then its output has "Erased text has left the database's files"
      And the database's files no longer hold "The cheapest"

    Scenario Outline: A warning from the library reaches the person who erases
      When the library warns "Traces may remain" during: cleveragents <command>
      Then its output has "<result>"
      And the command succeeds, noting "Warning: Traces may remain"

      Examples:
        | command               | result              |
        | delete --plan shop    | Erased 5 decisions. |
        | prune --older-than 0s | Erased 1 plan.      |

    Scenario: Compacting creates no database
      When I type: cleveragents compact --db missing.db
      Then the command fails, saying "missing.db"

    @postgres
    Scenario: On PostgreSQL, compacting is left to the server
      When I type: cleveragents compact
      Then the command prints:
        """
        Nothing was changed: on PostgreSQL the server's vacuum clears erased text. See
        "Make erasure final" in the guide "Run in production".
        """

  Rule: Any plan can be printed

    Scenario: Recorded text is never read as escapes, markup or Mermaid, and fits 80 columns
      Given a plan whose every field holds escapes, markup and wide characters
      Then every view of it shows that text harmlessly within 80 columns
      And its JSON and its raw context are exact
      And its Mermaid labels hold no syntax

    @memory
    Scenario: Depth does not widen the tree
      Given a chain of 3000 decisions to draw
      Then its tree has 3000 lines within 80 columns, the last being "under #2998: #2999 Next? → On"

    @memory
    Scenario: Wrapping loses no text
      Then any text, wrapped to any width, fits it and keeps all but its spaces

    @memory
    Scenario: A diff misses nothing
      Then the changes between any two lists turn the first into the second

  Rule: The manual is complete

    @memory
    Scenario: Every command and option is documented
      Then the command reference names every command and each of its options
