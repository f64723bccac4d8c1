@sqlite
Feature: Views say which calls may have run, which wait, and when each ran

  Rule: A refund that ran twice does not look like one

    Background:
      Given a clerk whose model asks to refund 50 and 60
      And the clerk's plan is the one on show

    Scenario Outline: A call that was cut off is marked, and so is its second run: <command>
      When the clerk works
        | conversation | does   | call | with |
        | first        | start  | a    |      |
        | second       | start  | a    |      |
        | second       | result | a    | paid |
      And I type: cleveragents <command>
      Then its output has "<words>"

      Examples:
        | command      | words                                                    |
        | tree clerk   | #1 clerk calls refund(sum=50) [no outcome, may have run] |
        | tree clerk   | #3 clerk runs #1 again: refund(sum=50)                   |
        | log clerk    | refund(sum=50) [no outcome, may have run]                |
        | why clerk:3  | #1 clerk calls [no outcome, may have run]                |
        | show clerk:1 | [no outcome, may have run]                               |

    Scenario: A changed call names the one that it replaces, and a late result is no alarm
      When the clerk works
        | conversation | does  | call | with |
        | first        | edit  | a    | 20   |
        | first        | start | a    |      |
        | second       | turn  |      |      |
      And I type: cleveragents tree clerk
      Then its output has "maria calls in place of #1: refund(sum=20)"
      When I type: cleveragents show clerk:2
      Then its output has "result came  after the conversation was resumed"

    Scenario: Calls that wait for a person are listed, and have not run
      When the clerk works
        | conversation | does  | call | with |
        | first        | pause |      |      |
      And I type: cleveragents tree clerk
      Then its output says nothing of "may have run"
      And the clerk's plan lists no effects
      When I type: cleveragents waiting clerk
      Then its output has "clerk:1 clerk calls [waiting]"
      And its output has "sum: 60"
      When I type: cleveragents waiting
      Then the command succeeds, noting "Only questions of run.ask were looked at."

    @slow
    Scenario: The page marks both runs
      Given Chromium
      When the clerk works
        | conversation | does   | call | with |
        | first        | start  | a    |      |
        | second       | start  | a    |      |
        | second       | result | a    | paid |
      And its page is open
      Then "#row-1" on the page reads "no outcome, may have run"
      And "#row-3" on the page reads "runs #1 again"
      And "#row-3" on the page lacks "may have run"

  Scenario: An approval has its own time, and a tool lasts from its start to its end
    Given a run "timed" whose model takes 5 seconds a turn, and whose approved tool takes 2
    Then the page of "timed" dates each decision as the log does
    And the page of "timed" gives decision 1 a bar of 2 seconds, and decision 3 one of 5

  Scenario: A corrected call keeps its agent's name
    Given a run "timed" whose model takes 5 seconds a turn, and whose approved tool takes 2
    When I type: cleveragents correct timed:1 --result declined --reason wrong --yes
    And I type: cleveragents tree timed
    Then its output has "#4 expert calls pay()"
