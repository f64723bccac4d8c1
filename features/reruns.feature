Feature: Correct one decision and redo only what depended on it
  The shop picks a vendor, sends an unrelated email that cannot be taken back, gets a quote and places the order.
  It picks the first on a list, and a vendor's price is the length of its name.

  A step with a question is a choice, and any other is an action. An input may hold an earlier step.
  After a run, each step's key names the decision that stands for it.

  Background:
    Given a plan of these steps:
      | step    | question      | calls | input                          | irreversible |
      | vendor  | Which vendor? | pick  | ["Acme", "Globex"]             |              |
      | welcome |               | email | ada                            | yes          |
      | quote   |               | quote | the vendor step                |              |
      | order   |               | order | {"offers": ["the quote step"]} |              |

  Rule: A step that stands is reused

    Scenario: A first run records each step, linked only by what it was passed
      When I run the plan
      Then the shop has just called "pick, email, quote, order"
      And the run ends in "Acme at 4.0"
      And the plan lists "vendor, welcome, quote, order"
      And the impact of "vendor" lists "quote, order"
      And the impact of "welcome" lists nothing
      And the basis of "welcome" lists nothing
      And "vendor" has:
        | field                   | value         |
        | question                | Which vendor? |
        | chosen_option           | Acme          |
        | alternatives_considered | ["Globex"]    |
        | rationale               | Listed first  |
        | confidence_score        | 0.75          |
      And "welcome" has is_irreversible true
      And "quote" has is_irreversible false and outcome.success true

    Scenario: A second run calls nothing and records nothing
      Given the plan has been run
      And I keep the plan's head as "head"
      When I close the service and open a new one
      And I run the plan
      Then the run ends in "Acme at 4.0", and so does a run by another service
      And the shop has just called nothing
      And the plan's head is <head>

    Scenario: A failure is recorded and raised, and the next run resumes there
      Given the shop's "quote" is down
      When I try to run the plan
      Then the run fails with a ConnectionError
      And the shop has just called "pick, email, quote"
      And the step "quote" is recorded as failed, with an error that says "quote is down"
      When the shop is up again
      And I run the plan
      Then the run ends in "Acme at 4.0", and so does a run by another service
      And the shop has just called "quote, order"
      And the plan has 4 standing steps and 1 superseded

    Scenario: An action's decision is committed before its function is called
      When I take an action "look", whose function asks another service for the outcome of each decision
      Then the step "look" gives [null]
      And the step "look" carries its decision as it now stands

    Scenario: A plain string is a choice, and steps can be passed by keyword
      Given a plan of these steps:
        | step   | question | calls | input           | keyword |
        | vendor | Which?   | echo  | Acme            |         |
        | quote  |          | quote | the vendor step | vendor  |
      When I run the plan
      Then the run ends in {"vendor": "Acme", "price": 4.0}
      And "quote" has depends_on [<vendor>]

    Scenario: A step inside another is recorded, and neither runs a second time
      Given a plan of these steps:
        | step     | inside   | question      | calls | input           |
        | sourcing |          |               |       |                 |
        | vendor   | sourcing | Which vendor? | pick  | ["Acme"]        |
        | label    | sourcing |               | echo  | the vendor step |
      When I run the plan
      Then the shop has just called "pick, echo"
      And the plan lists "sourcing, vendor, label"
      When I run the plan
      Then the step "sourcing" gives "Acme"
      And the shop has just called nothing

  Rule: A correction or a changed input redoes what rests on it

    Scenario: After a correction only the dependent steps run again
      Given the plan has been run
      When I have another service correct "vendor" to "Globex" because "Out of stock"
      And I name the new decision "fix"
      And I run the plan
      Then the run ends in "Globex at 6.0", and so does a run by another service
      And the shop has just called "quote, order"
      When I correct "fix" to "Initech" because "Too dear"
      And I run the plan
      Then the run ends in "Initech at 7.0", and so does a run by another service
      And the shop has just called "quote, order"
      And the plan has 4 standing steps
      And the plan's history verifies

    Scenario: A correction opens a branch that was not taken
      Given a plan of these steps:
        | step  | only if        | question | calls | input | irreversible |
        | route |                | Send it? | echo  | no    |              |
        | send  | route is "yes" |          | email | ada   | yes          |
      When I run the plan
      Then the shop has just called "echo"
      When I correct "route" to "yes" because "Approved"
      And I run the plan
      Then the shop has just called "email"

    Scenario: Changed arguments run the step again, and the new decision supersedes the old
      Given the plan has been run
      And "old" stands for <vendor>
      When the input of "vendor" becomes ["Hooli"]
      And I run the plan
      Then the run ends in "Hooli at 5.0", and so does a run by another service
      And the shop has just called "pick, quote, order"
      And "old" has superseded_by <vendor>
      And the plan has 4 standing steps

    Scenario: A correction does not outlive the arguments of the step that it corrects
      Given the plan has been run
      When I correct "vendor" to "Globex" because "Out of stock"
      And the input of "vendor" becomes ["Hooli"]
      And I run the plan
      Then the run ends in "Hooli at 5.0", and so does a run by another service

    Scenario: A correction that does not fit the step's type is named, with the way on
      Given the plan has been run
      When I correct "quote" to "Agreed by phone" because "Cheaper"
      And I try to run the plan
      Then it is refused with a ValidationError naming "step 'quote' cannot be reused", and nothing changes

    Scenario: A step that is reused after its input ran again still follows later corrections
      Given the plan has been run
      When the input of "vendor" becomes ["Acme", "Hooli"]
      And I run the plan
      And I correct "vendor" to "Hooli" because "Out of stock"
      And I run the plan
      Then the run ends in "Hooli at 5.0", and so does a run by another service
      And the plan has 4 standing steps

    Scenario Outline: A correction made during a run stops what rests on it, in <mode> mode
      Given the plan has been run
      And the input of "vendor" becomes ["Acme", "Hooli"]
      And a run has begun with the steps "vendor, quote"
      When I have another service correct "vendor" to "Hooli" because "Out of stock", with mode "<mode>"
      Then the step "quote" was reused
      And that run refuses each of these steps, and nothing changes:
        | step | calls | input           | irreversible | error                 | naming    |
        | tell | email | the vendor step | yes          | BusinessRuleViolation | corrected |
        | pay  | email | the quote step  | yes          | BusinessRuleViolation | corrected |
      When that run goes on with these steps:
        | step  | calls | input |
        | apart | echo  | 0     |
      Then the step "apart" gives 0
      When I run the plan
      Then the run ends in "Hooli at 5.0", and so does a run by another service

      Examples:
        | mode   |
        | revert |
        | append |

    Scenario: After any correction in any graph, exactly the dependent steps run again
      When 30 random plans of up to 9 steps are run, and again after each of up to 3 random corrections
      Then each of those reruns called exactly the steps that rest on its correction
      And each of those reruns gave the values that a fresh run gives
      And each of those reruns left one standing decision for each step

  Rule: Arguments and results are data

    Scenario: A value is the same on a first run and on a reuse, whatever the caller does to it
      The shop's assortment holds a tuple, a UUID, a dataclass and a very large integer.

      Given a plan of these steps:
        | step | calls  |
        | make | assort |
      And "stored" stands for {"pair": [1, 2.0], "id": "00000000-0000-0000-0000-000000000001", "point": {"x": 1, "y": 2}, "big": <10 to the power of 30>}
      When I run the plan
      Then the run ends in <stored>, and so does a run by another service
      When I run the plan
      Then the run ends in <stored>
      When the caller adds 3 to the "pair" that the run ended in
      And I run the plan
      Then the run ends in <stored>, and so does a run by another service

    Scenario: Arguments are equal only if they are the same data
      Given a plan of these steps:
        | step | calls |
        | show | show  |
      Then as the input of "show" changes, the runs of this service and then of another end in:
        | input | result |
        | 1     | "1"    |
        | true  | "True" |
        | 1.0   | "1.0"  |
        | "1"   | "'1'"  |

    Scenario: The order of a dict's keys does not make equal arguments differ
      Given the input of "welcome" becomes {"a": 1, "b": 2}
      When I run the plan
      And the input of "welcome" becomes {"b": 2, "a": 1}
      And I run the plan
      Then the shop has just called "pick, email, quote, order"

    @memory
    Scenario: A result is not cut short to fit its annotation
      Given a function whose return annotation is the model Offer
      When I take a step in which that function returns a subclass of Offer that adds nothing
      Then the step's value is a plain Offer with {"vendor": "Acme", "price": 1.0}
      When I take a step in which that function returns a subclass of Offer with a field of its own
      Then the step's value is a plain RushOffer with {"vendor": "Acme", "price": 1.0, "surcharge": 50}

    @memory
    Scenario: A model is not turned into a dict because its annotation cannot be read
      Given a function whose return annotation is the text "OnlyImportedForTypeChecking"
      When I take a step in which that function returns a dict
      Then the step's value is a plain dict with {"vendor": "Acme", "price": 1.0}
      When I take a step in which that function returns an Offer
      Then the step's value is a plain Offer with {"vendor": "Acme", "price": 1.0}

    Scenario: Bad steps are refused before the function is called
      Given a plan of these steps:
        | step    | calls | input |
        | welcome | email | ada   |
      And a run has begun with the steps "welcome"
      Then that run refuses each of these steps, and nothing changes:
        | step    | question | calls          | input                         | error             | naming   |
        | welcome |          | email          | ada                           | CleverAgentsError | welcome  |
        | welcome | Which?   | pick           | ["A"]                         | CleverAgentsError | welcome  |
        | a       |          | email          | <a bare object>               | ValidationError   |          |
        | c       |          | email          | <a list that contains itself> | ValidationError   |          |
        | e       | " "      | pick           | ["A"]                         | ValidationError   | question |
        | " "     |          | email          | ada                           | ValidationError   | key      |
        | f       |          | not a function |                               | ValidationError   |          |
      When I try to run the plan with repeat [["vendor"]]
      Then it is refused with a ValidationError naming "repeat", and nothing changes
      And the shop has just called nothing

  Rule: An irreversible step does not run again unasked

    Scenario Outline: It is refused after <event>, and runs once when it is named in repeat
      Given the plan has been run
      When <change>
      And I try to run the plan
      Then it is refused with a RepeatedEffectError, and nothing changes
      And the shop has just called nothing
      When I run the plan with repeat ["welcome"]
      And I run the plan
      Then the shop has just called "email"

      Examples:
        | event             | change                               |
        | changed arguments | the input of "welcome" becomes "bob" |
        | being superseded  | I supersede "welcome" with "vendor"  |

    Scenario: It is refused after a correction of what it rests on
      Given a plan of these steps:
        | step    | question | calls | input        | irreversible |
        | who     | Who?     | echo  | ada          |              |
        | welcome |          | email | the who step | yes          |
      When I run the plan
      And I correct "who" to "bob" because "Wrong customer"
      And I try to run the plan
      Then it is refused with a RepeatedEffectError naming "welcome", and nothing changes
      When I try to run the plan with repeat ["other"]
      Then it is refused with a RepeatedEffectError naming "repeat", and nothing changes
      And the shop has just called "echo, email"

    Scenario: It is refused after a failure
      Given the shop's "email" is down
      When I try to run the plan
      Then the run fails with a ConnectionError
      When I try to run the plan
      Then it is refused with a RepeatedEffectError, and nothing changes
      And the shop has just called "pick, email"

    Scenario: Leave to repeat a step does not repeat one that stands
      Given the plan has been run
      When I run the plan with repeat ["welcome"]
      Then the shop has just called nothing

    Scenario: A redactor cannot make it repeat
      The key is redacted like any other text.

      Given a service whose settings are redact <a redactor that turns text to capitals>
      And a plan of these steps:
        | step    | calls | input | irreversible |
        | welcome | email | ada   | yes          |
      When I run the plan 3 times
      Then the shop has just called "email"
      And "WELCOME" has is_irreversible true
      When I record "other" with metadata {"k": {"step": 1}}
      Then "other" has metadata {"K": {"STEP": 1}}

    Scenario: It does not run in a block that could undo its record
      Given a plan of these steps:
        | step    | calls | input | irreversible |
        | welcome | email | ada   | yes          |
      When I enter a transaction block
      And I try to run the plan
      Then it is refused with a CleverAgentsError naming "transaction", and nothing changes
      And the shop has just called nothing

    @persistent
    Scenario Outline: A worker killed <moment> is resumed without a second email
      When a worker process runs the plan and is killed <moment>
      And I run the plan
      Then the run ends in "Acme at 4.0", and so does a run by another service
      And the shop has just called "<calls in all>"
      And the plan's history verifies

      Examples:
        | moment                  | calls in all                     |
        | before the welcome step | pick, email, quote, order        |
        | after the welcome step  | pick, email, quote, order        |
        | leaving quote           | pick, email, quote, quote, order |

    @persistent
    Scenario Outline: After a worker is killed <moment>, nobody knows if it was sent, so the next run is refused
      When a worker process runs the plan and is killed <moment>
      And I try to run the plan
      Then it is refused with a RepeatedEffectError, and nothing changes
      When I close the service and open a new one
      And I try to run the plan
      Then it is refused with a RepeatedEffectError, and nothing changes
      And the shop has just called "<calls in all>"
      And the plan's history verifies

      Examples:
        | moment         | calls in all |
        | entering email | pick         |
        | leaving email  | pick, email  |

    Scenario Outline: <count> <workers> that race send each email once
      When <count> <workers> race to run the plan for each of <orders> orders
      Then each racer's run ended in "Acme at 4.0" or was refused as a repeated effect
      And one more run of each order ends in "Acme at 4.0"
      And each order has a history that verifies, and the standing steps "order, quote, vendor, welcome"
      And the shop has just called "email" <orders> times

      Examples: In one process
        | count | workers | orders |
        | 4     | threads | 15     |

      @persistent
      Examples: Across processes
        | count | workers          | orders |
        | 2     | worker processes | 25     |
