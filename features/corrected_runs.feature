@frameworks @sqlite
Feature: Every view tells the truth about a run that was corrected and re-run
  The agent is in support/refund_desk.py.

  Rule: A correction undoes nothing and runs nothing

    Background:
      Given the refund desk has refunded order 17, and failed to email Bob

    Scenario: The preview names the calls that were made, and the result says how to go on
      When I type: cleveragents correct desk:2 --arguments '{"order": 18}' --reason "Wrong order" --yes
      Then the command prints:
        """
        desk:2 the arguments of refund(order=17)
        - {"order":17} [ran, and is not undone]
        + {"order":18} [not run yet]

        This supersedes 5 decisions:
        #2 agent calls refund(order=17)
           → refunded 17
        #3 agent: Done: refunded 17
        #4 user: Tell Bob
        #5 agent calls email(who="Bob") [failed]
           → ToolRetryError: no address
        #6 agent: Done: no address

        A correction undoes no effect. 2 tool calls have run:
          #2 agent calls refund(order=17)
          #5 agent calls email(who="Bob") [failed]
        Recorded the correction as desk:7.

        Nothing has run. To carry it out, run the agent from its start:

            with svc.rerun('desk') as again:
                for text in again.user_turns:
                    ...  # give the text to the agent

        A call that you corrected runs. Any other new call to a tool that has run
        (refund, email) is refused, unless you name the tool in repeat= to run it again,
        or in keep= to go on with its earlier result.
        """
      And the desk has made the refunds 17

    Scenario: With --json the effects come with the correction, and the preview goes to standard error
      When I type: cleveragents correct desk:1 --result 18 --reason Stale --yes --json
      Then its JSON is decision 7, with the effects 1, 2, 5
      And the command succeeds, noting "+ 18 [no tool gave it]"

    Scenario Outline: What cannot be carried out is refused before anything changes
      When I type: cleveragents correct <what> --reason Wrong --yes
      Then the command fails, saying "<message>"
      And nothing in the desk's plan is superseded

      Examples:
        | what                           | message                    |
        | desk:2 "refund order 18"       | cannot make from words     |
        | desk:2                         | give exactly one of        |
        | desk:2 Eighteen --result 18    | give exactly one of        |
        | desk:2 --arguments order=18    | --arguments is not JSON    |
        | desk:2 --arguments null        | must be a JSON object      |
        | desk:2 --result '{"order": 18' | --result is not JSON       |
        | desk:3 --result Done           | desk:3 is not a tool call  |

    Scenario Outline: <view> tells the refund that was made from the one that was not
      Given someone has corrected the desk with: desk:2 --arguments {"order":18}
      When I type: cleveragents <view>
      Then its output has "<words>"

      Examples:
        | view                       | words                                       |
        | tree desk                  | refund(order=17) [took effect]              |
        | tree desk                  | refund(order=18) [not run yet]              |
        | log desk                   | refund(order=18) [not run yet]              |
        | log desk --standing        | but not undone. 2 tool calls have run       |
        | search refund              | refund(order=17) [took effect]              |
        | impact desk:7              | #2 agent calls refund(order=17) [took effect] |
        | why desk:7                 | none; a correction runs no tool             |
        | tree desk --format mermaid | <i>not run yet</i>                          |

    Scenario: A corrected result says that no tool gave it
      Given someone has corrected the desk with: desk:1 --result 18
      When I type: cleveragents show desk:7
      Then its output has "a person gave this result; no tool ran"
      And the card of decision 7 of "desk" has "agent calls" and "given result, no tool ran", and not "succeeded"

    Scenario: A corrected call that a re-run began is not said to be unrun
      Given someone has corrected the desk with: desk:2 --arguments {"order":18}
      When the desk is re-run, and during the refund I type: cleveragents tree desk
      Then the desk has made the refunds 17, 18
      And its output has "refund(order=18) [begun, no outcome]"

  Rule: A call that a person has not approved is no effect

    Background:
      Given the refund desk waits for a person to approve a refund

    Scenario Outline: <view> says that it waits
      When I type: cleveragents <view>
      Then its output has "<words>"
      And its output says nothing of "may have run"

      Examples:
        | view          | words                                 |
        | tree desk     | refund(order=17) [waiting]            |
        | show desk:2   | the run paused here for a person      |
        | why desk:2    | the run paused here for a person      |
        | impact desk:1 | The run paused for a person at 1 call |

    Scenario: A rejected call is not among the effects, and correcting its result gives a warning
      Given the person rejects that refund
      When I type: cleveragents correct desk:2 --result refunded --reason Wrong --yes
      Then the command succeeds, noting "a re-run may not carry this out"
      And its output says nothing of "undoes no effect"
      When I type: cleveragents log desk --standing
      Then its output says nothing of "not undone"

  Rule: After a re-run the conversation reads as it now went

    Background:
      Given the refund desk has refunded order 17, and failed to email Bob
      And someone has corrected the desk with: desk:1 --result 18

    Scenario: The tree has the standing run, and then what is superseded
      When the desk is re-run, and may repeat "refund"
      And I type: cleveragents tree desk
      Then its output begins:
        """
        #0 user: Refund Ann
        ├─ #7 agent calls lookup(who="Ann") [given result, no tool ran] [corrects #1]
        ├─ #8 agent calls refund(order=18)
        ├─ #9 agent: Done: refunded 18
        └─ #10 user: Tell Bob [reused from #4]
           ├─ #11 agent calls email(who="Bob") [failed earlier] [reused from #5]
           └─ #12 agent: Done: no address

        Superseded, but not undone. 3 tool calls have run:
        #1 agent calls lookup(who="Ann") [took effect] [superseded by #7]
        #2 agent calls refund(order=17) [took effect] [superseded by #7]
        #3 agent: Done: refunded 17 [superseded by #7]
        #4 user: Tell Bob [superseded by #7]
        ├─ #5 agent calls email(who="Bob") [failed] [effect unknown] [superseded by #7]
        └─ #6 agent: Done: no address [superseded by #7]
        """
      And its output has "In all: 90 tokens in, 9 out;"

    Scenario: A reused call leads to the one that really ran, and counts as no call itself
      When the desk is re-run, and may repeat "refund"
      And I type: cleveragents impact desk:10
      Then its output has "1 tool call has run:"
      And its output has "#5 agent calls email"

    Scenario: A call that the re-run refused did not run, even once it is superseded
      When the desk is re-run, and may repeat "lookup"
      And I type: cleveragents log desk
      Then its output has "refund(order=18) [not run]"
      When I type: cleveragents correct desk:7 --result 19 --reason Stale --yes --json
      Then its JSON is decision 9, with the effects 1, 2, 5
      When I type: cleveragents tree desk
      Then its output has "refund(order=18) [not run] [superseded by #9]"

    Scenario: Steps that a re-run left out are explained
      When the desk is re-run for 1 user turn, and may repeat "refund"
      And I type: cleveragents tree desk
      Then its output has "#10 a re-run ended: it left out the steps that this supersedes"
      And its output says nothing of "[superseded by #9]"

    Scenario: ATIF has the standing run, with each token once
      When the desk is re-run, and may repeat "refund"
      Then the desk's ATIF export has:
        | source | what                  | input tokens |
        | user   | Refund Ann            |              |
        | agent  | lookup {"who": "Ann"} | 10           |
        | agent  | refund {"order": 18}  | 10           |
        | agent  | Done: refunded 18     | 10           |
        | user   | Tell Bob              |              |
        | agent  | email {"who": "Bob"}  | 10           |
        | agent  | Done: no address      | 10           |
      And that export has 50 input tokens, and names 40 more and the superseded calls to lookup, refund, email

    # This comes last, since the browser keeps this thread's event loop until the feature ends.
    @slow
    Scenario: The page has the standing run first, strikes out no call that ran, and counts one failure
      When the desk is re-run, and may repeat "refund"
      Given Chromium
      And its page is open
      Then the page lists the rows 0 7 8 9 10 11 12 1 2 3 4 5 6
      And the dimmed rows are 3 4 6
      And "#row-11" on the page reads "reused from, failed earlier"
      And "#row-7" on the page reads "no tool ran"
      And "#row-2" on the page reads "took effect"
      When I follow the link to decision 7
      Then "#detail" on the page reads "a person gave this result"
