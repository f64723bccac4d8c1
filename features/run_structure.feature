Feature: Sub-plans, branches and payments are redone rightly
  The shop and the tables of steps are those of reruns.feature.

  Rule: A step that is taken inside another hangs under it

    Background:
      Given a plan of these steps:
        | step     | inside   | question      | calls | input              |
        | sourcing |          |               |       |                    |
        | vendor   | sourcing | Which vendor? | pick  | ["Acme", "Globex"] |
        | notice   | sourcing |               | email | ada                |
        | quote    | sourcing |               | quote | the vendor step    |
        | order    |          |               | echo  | the sourcing step  |
      And the plan has been run

    Scenario: The outer step rests on its inner steps, and they do not rest on each other
      Then "vendor" has parent_decision_id <sourcing>
      And the impact of "vendor" lists "sourcing, quote, order"
      And the basis of "order" lists "sourcing, vendor, notice, quote"

    @memory @slow
    Scenario: The page links them in the same way
      Given Chromium
      And the page is to show the plan of the steps
      And its page is open
      When I click "#row-1" on the page
      Then the rows marked as its impact are 3 4
      And "#impact" on the page reads "#0"
      When I click "#row-4" on the page
      Then the rows marked as its basis are 0 1 2 3

    Scenario Outline: Correcting an inner step in <mode> mode runs the outer one again, and reuses the other inner steps
      When I correct "vendor" to "Globex" because "Out of stock", with mode "<mode>"
      And I run the plan
      Then the run ends in {"vendor": "Globex", "price": 6.0}, and so does a run by another service
      And the shop has just called "quote, echo"
      And the plan has 5 standing steps
      And "notice" has parent_decision_id <sourcing>

      Examples:
        | mode   |
        | revert |
        | append |

  Rule: A step rests on the values that were read before it began

    Background:
      Given a plan of these steps:
        | step   | only if        | question | calls | input | irreversible |
        | early  |                |          | echo  | 1     |              |
        | route  |                | Send it? | echo  | yes   |              |
        | send   | route is "yes" |          | email | ada   | yes          |
        | finish |                |          | show  | done  |              |
      And the plan has been run
      And "sent" stands for <send>

    Scenario: Correcting a route takes the branch off the plan, and its effect stays in sight
      Then the impact of "route" lists "sent, finish"
      And the impact of "early" lists nothing
      When I correct "route" to "no" because "Not approved"
      And I run the plan
      Then the shop has just called nothing
      And the plan has 3 standing steps
      And the plan's effects are "sent"

    Scenario: A branch that is reached again is reused, although a revert superseded it
      When I correct "route" to "no" because "Not approved"
      And I run the plan
      And I correct "route" to "yes" because "Approved after all"
      And I run the plan
      Then the shop has just called nothing
      And "send" has reused_from <sent>
      And the impact of "route" lists "send, finish"
      And the plan's effects are "sent"

  Rule: Impact is complete after a step has run again

    Scenario: The new attempt's impact has the steps that were reused after it
      Given a plan of these steps:
        | step   | question      | calls | input                          |
        | vendor | Which vendor? | pick  | ["Acme"]                       |
        | quote  |               | quote | the vendor step                |
        | order  |               | order | {"offers": ["the quote step"]} |
      And the plan has been run
      When the input of "vendor" becomes ["Acme", "Hooli"]
      And I run the plan
      Then the shop has just called "pick"
      And the impact of "vendor" lists "quote, order"

  Rule: A correction above an effect is no dead end

    Background:
      Given a plan of these steps:
        | step    | question | calls | input            | irreversible |
        | who     | Who?     | echo  | ada              |              |
        | welcome |          | email | the who step     | yes          |
        | log     |          | show  | the welcome step |              |
      And the plan has been run
      And "sent" stands for <welcome>

    Scenario: With equal arguments the effect is reused
      When I correct "who" to "ada" because "Confirmed by phone"
      And I run the plan
      Then the shop has just called nothing
      And the plan has 3 standing steps
      And the plan's effects are "sent"

    Scenario: With changed arguments, keep carries on from the earlier result, and need not be said again
      When I correct "who" to "bob" because "Wrong customer"
      And I try to run the plan
      Then it is refused with a RepeatedEffectError naming "keep={'welcome'}", and nothing changes
      When I run the plan with keep ["welcome"]
      And I run the plan
      Then the shop has just called nothing
      And "welcome" has reused_from <sent>
      And the plan's effects are "sent"

    Scenario: A step that another's revert has superseded can still be corrected, once
      Given "logged" stands for <log>
      When I correct "who" to "ada" because "Confirmed by phone"
      And I correct "logged" to "withdrawn" because "Second thoughts"
      And I try to correct "logged" to "again" because "Too late"
      Then it is refused with a BusinessRuleViolation naming "superseded", and nothing changes
      When I run the plan
      Then the run ends in "withdrawn"
      And the shop has just called nothing

    Scenario: A step cannot be both kept and repeated
      When I try to run the plan with keep ["welcome"] and repeat ["welcome"]
      Then it is refused with a ValidationError naming "both repeat and keep", and nothing changes

  Rule: Any plan

    Scenario: Whatever happens to a plan, running it again gives what a fresh run gives
      When 40 random plans with nesting, branches, questions and irreversible steps are corrected, changed, killed and resumed up to 6 times each
      Then among them are nested steps, branches, crashes, repeated effects and corrections that change other steps
      And each time, the result equals that of a fresh run
      And each time, the impact of a correction had named every step that then changed
      And each time, no effect happened twice unasked, and every effect is listed
      And each time, no step was called, asked or refused while it stood as it was
      And each time, one more run calls nothing and records nothing

  Rule: A question does not outlive its reason

    Scenario: A question stops waiting once its branch is left
      Given an invoice of 1200, which needs approval because it is over 1000
      Then 1 question about the invoice waits
      When the invoice is run for 100 instead
      Then 0 questions about the invoice wait
