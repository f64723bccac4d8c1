@sqlite
Feature: A recorded run reads like the conversation

  Rule: Views show who spoke and what they said

    Background:
      Given the imported chat "trip", in which the user speaks three times

    Scenario: The tree has all that the user said, also where that is no decision
      When I type: cleveragents tree trip
      Then the command prints:
        """
        #0 user: I would like to move my flight to Oslo, since the meeting that I was
        │  going to has been put off until Friday.
        ├─ #1 agent: Which booking?
        ├─ user: It is the one that my office made for me last week, and I believe that
        │  its code is ZFA04Y.
        ├─ #2 agent calls move(code="ZFA04Y")
        ├─ #3 agent: It is moved.
        ├─ user: Thanks!
        └─ #4 agent: Goodbye.
        """

    Scenario: Impact gives a glimpse of each result
      When I type: cleveragents impact trip:1
      Then the command prints:
        """
           user: It is the one that my office made for me last week, and I believe that
           its code is ZFA04Y.
        #2 agent calls move(code="ZFA04Y")
           → Moved to Friday
        #3 agent: It is moved.
           user: Thanks!
        #4 agent: Goodbye.
        3 decisions rest on trip:1.

        A correction undoes no effect. 1 tool call has run:
          #2 agent calls move(code="ZFA04Y")
        """

    Scenario Outline: No view shows a made-up question
      When I type: cleveragents <command>
      Then its output has "<words>"
      And its output has no question that begins with "What"

      Examples:
        | command                    | words               |
        | log trip                   | code is ZFA04Y.     |
        | why trip:3                 | code is ZFA04Y.     |
        | search thanks              | after: Thanks!      |
        | tree trip --format mermaid | its code is ZFA04Y. |

    Scenario: A notebook's card names the speaker
      Then the card of decision 3 of "trip" has "agent" and "It is moved.", and not "What next"

  Scenario: A very long message ends after twelve lines
    Given a conversation "long" whose user says "again" 5000 times
    When I type: cleveragents tree long
    Then its output takes 12 lines, and ends with "…"

  Rule: What happened to a run stands out

    Background:
      Given the run "rough", in which much goes wrong

    Scenario: The tree tells each event, and how each turn ended
      When I type: cleveragents tree rough
      Then the command prints:
        """
        #0 user: Pay the bill
        ├─ #1 clerk calls pay(sum=90) [not run]
        │  └─ #3 user rejected the call: Too much
        ├─ #2 tools paused for a person
        ├─ #4 user resumed the run: Go on
        ├─ #5 clerk broke off: I will [failed]
        ├─ #6 clerk: The card is [blocked] [cut off]
        │  └─ #7 blocked by privacy: It names a card
        ├─ #8 clerk: Not paid [cached]
        ├─ #9 gap in the record: Recording failed here: StorageError [failed]
        └─ #10 tools stopped: KeyError [failed]

        In all: models took 1.5 s.
        """

    Scenario Outline: The other views say the same
      When I type: cleveragents <command>
      Then its output has "<words>"

      Examples:
        | command                     | words                    |
        | log rough                   | pay(sum=90) [not run]    |
        | tree rough --format mermaid | <i>not run</i>           |
        | why rough:3                 | #1 clerk calls [not run] |
        | why rough:1                 | by user: Too much        |
        | show rough:1                | by user: Too much        |
        | search card                 | [blocked] [cut off]      |
        | show rough:1                | served by    small-2026  |
        | show rough:1                | response id  reply-1     |
        | show rough:1                | model took   1.5 s       |

    Scenario: An ATIF export passes no event off as a turn
      Then the valid ATIF export of "rough" has these sources and first lines:
        | source | message                      |
        | user   | Pay the bill                 |
        | agent  |                              |
        | system | paused: (waits for a person) |
        | system | review: rejected             |
        | system | resumed: Go on               |
        | system | request failed: TimeoutError |
        | agent  | The card is                  |
        | system | guardrail: blocked           |
        | agent  | Not paid                     |
        | system | gap: (not recorded)          |
        | system | failure: (failed)            |

  Rule: A reply that is not a whole answer is marked in every view

    Background:
      Given a conversation "odd" whose model replies:
        | text            | finish_reason  |
        | I cannot help   | refusal        |
        | The recipe is   | content_filter |
        | The total is    | length         |
        | Let me          | abandoned      |
        | Smile \ud83d    | stop           |
        | All done        | stop           |

    Scenario: The tree marks each
      When I type: cleveragents tree odd
      Then the command prints:
        """
        #0 user: Go on
        ├─ #1 agent: I cannot help [refused]
        ├─ #2 agent: The recipe is [filtered]
        ├─ #3 agent: The total is [cut off]
        ├─ #4 agent: Let me [abandoned]
        ├─ #5 agent: Smile � [altered]
        └─ #6 agent: All done
        """

    Scenario Outline: A decision is shown with its text and its mark: <mark>
      When I type: cleveragents show odd:<number>
      Then its output has "<text>"
      And its output has "[<mark>]"

      Examples:
        | number | text          | mark      |
        | 1      | I cannot help | refused   |
        | 2      | The recipe is | filtered  |
        | 3      | The total is  | cut off   |
        | 4      | Let me        | abandoned |
        | 5      | Smile �       | altered   |

    @slow
    Scenario: The page marks each in the list and in its detail
      Given Chromium
      And its page is open
      Then the page's rows and details read:
        | decision | words                   |
        | 1        | I cannot help, refused  |
        | 2        | The recipe is, filtered |
        | 3        | The total is, cut off   |
        | 4        | Let me, abandoned       |
        | 5        | Smile �, altered        |
      And "#row-6" on the page lacks "refused, filtered, cut off, abandoned, altered"
