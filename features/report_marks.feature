@sqlite @slow
Feature: A plan's page says what the command line and the Python API say
  In "the page says", the place is a decision's row, its detail, or a part of the page.

  Background:
    Given Chromium

  Rule: Values lead to their sources, and what is amiss has a mark and a filter

    Background:
      Given an imported chat with the system prompt "Our desk is DESK-4417" and the task "I am ada_lee_7043", whose model calls:
        | tool     | arguments                                             | result                   |
        | pay      | {"payment_id": "card_9999"}                           | Error: no such card      |
        | get_user | {"user_id": "ada_lee_7043"}                           | {"card": "card_4421"}    |
        | status   | {"of": "bank", "fresh": true}                         | down                     |
        | status   | {"fresh": true, "of": "bank"}                         | down                     |
        | status   | {"of": "bank", "fresh": true}                         | up                       |
        | pay      | {"payment_id": "card_4421", "desk_id": "DESK-4417"}   | paid                     |

    Scenario: A value links to the step that gave it, which lists its users first
      Given its page is open
      Then the page says:
        | decision | place   | words                                                 |
        | 1        | detail  | payment_id was invented by the model: card_9999       |
        | 2        | detail  | user_id came from the user in #0: ada_lee_7043        |
        | 2        | #impact | What rests on it 5 #6 pay                             |
        | 2        | .use    | used card_4421                                        |
        | 6        | detail  | payment_id came from #2 get_user: card_4421           |
        | 3        | detail  | No value in this call is traced to a source           |
        | 6        | detail  | desk_id came from the prompt: DESK-4417               |
      And the sources on the page are those that `why` gives for decision 6
      When I click "#detail .source a" on the page
      Then the selected decision is 2

    Scenario: Invented values, repeated calls and unknown outcomes are counted and can be listed
      Given its page is open
      Then the page says:
        | decision | place  | words                                       |
        | 1        | header | 0 failures 6 outcomes unknown               |
        | 1        | row    | invented                                    |
        | 4        | detail | The same call as #3, with the same result   |
        | 5        | row    | repeats #3, other result                    |
      And the page's filters list:
        | filter          | rows        |
        | Invented value  | 1           |
        | Repeated call   | 4 5         |
        | Outcome unknown | 1 2 3 4 5 6 |
      And the header's counts are those of the plan's summary

    Scenario: Without contexts, the page does not tell what the prompt held
      When I write its page without contexts
      Then the page's file gives decision 6 sources of the origins tool
      And the page's file gives decision 1 sources of the origins model

  Rule: Sources are masked

    Scenario: A traced value that is only a piece of a secret stays hidden
      Given an imported chat with the system prompt "You help" and the task "Log in", whose model calls:
        | tool  | arguments                                                                | result |
        | login | {"password": "blue ZX90417Q!fox", "url": "ftp://bo:Vk81734w@files.test"} | ok     |
      And its page is open
      Then the page says:
        | decision | place  | words                                                      |
        | 1        | detail | [masked credential] in password was invented by the model  |
        | 1        | detail | ftp://bo:[masked password]@files.test                      |
        | 1        | detail | --arguments 'JSON'                                         |
      And the page's file has no trace of "ZX90417Q"
      And the page's file has no trace of "Vk81734w"

    @runs
    Scenario: The card ids that a real model invented are marked
      Then the pages of the real airline tasks 20 and 26 mark 4 calls as invented, each for its payment_id

  Rule: Approvals, time and tokens are shown

    Scenario: A call says who reviewed it and what it took
      Given four refunds that were approved, rejected, edited and blocked
      And its page is open
      Then the page says:
        | decision | place  | words                                                           |
        | 1        | row    | approved by ann 1.5 s 2k tok                                    |
        | 1        | .spent | model took 3.0 s tool took 1.5 s 1,900 tokens in, 100 out $0.00 |
        | 2        | detail | Rejected by bob in #7, after a wait of                          |
        | 2        | detail | Paid already                                                    |
        | 3        | row    | edited by ann                                                   |
        | 3        | detail | The edited call is #9 to "Cy" → "Cyd"                           |
        | 8        | detail | Reviews #3: refund(to="Cy") The edited call is #9               |
        | 8        | h3     | Details                                                         |
        | 9        | detail | In place of #3 to "Cy" → "Cyd"                                  |
        | 4        | row    | blocked                                                         |
        | 9        | row    | may have run                                                    |
        | 9        | header | 0 failures 1 outcome unknown 4020 tokens                        |
      And the page's filters list:
        | filter       | rows  |
        | Approvals    | 1 2 3 |
        | May have run | 9     |
      And the header's counts are those of the plan's summary

    Scenario: What is new to the model is not counted from a person's review
      Given a refund that was edited before the model replied
      And its page is open
      Then the page says:
        | decision | place    | words                                 |
        | 4        | #context | New since #1; 1 message as before.    |

    Scenario: On a phone, nested arguments get the whole width
      Given a refund that was edited before the model replied
      And its page is open
      When I narrow the window to 390 pixels
      Then the JSON in the arguments of decision 1 begins under its name

    Scenario: The duration leaves out the wait for a correction and its re-run
      Given a call of 2 s that was corrected, and run again for 3 s an hour later
      And its page is open
      Then the page says:
        | decision | place  | words                                  |
        | 0        | header | 5.0 s duration 1 h 0 min until re-run  |

    Scenario: A question says who answered it
      Given a question that ann has answered
      And its page is open
      Then the page says:
        | decision | place  | words                                  |
        | 0        | detail | Answered by ann in #1, after a wait of |
        | 1        | detail | Answers #0                             |

  Rule: A superseded step leads to its own redo, and to the correction behind it

    Scenario: A step of svc.run
      Given the laptop buyer's vendor was corrected by dana, and it ran again
      And its page is open
      Then the page says:
        | decision | place   | words                                                                  |
        | 4        | row     | redone as #7                                                           |
        | 4        | .notice | Redone as #7: Air Because dana corrected #0 in #5: Acme is out of stock |
        | 0        | .notice | Corrected by #5: Globex Who dana Why Acme is out of stock                |
        | 7        | .notice | Redoes #4: Road                                                        |
        | 1        | row     | still stands                                                           |
        | 1        | .notice | Still stands. The re-run after #5 did not do it again                  |
        | 5        | .notice | In the re-run Ran anew #6 #7 Still stands #1                           |
        | 2        | detail  | Outcome Failed TimeoutError: Acme did not answer Redone as #3          |
      And "#detail .notice" on the page lacks "corrected"
      And the header's counts are those of the plan's summary
      When I type: cleveragents show order-17:4
      Then its output has "replaced by  #7 Air"
      And its output has "#5, the correction of #0 by dana: Acme is out of stock"

    Scenario: A step that was not redone says so
      Given the laptop buyer's vendor was corrected by dana
      And its page is open
      Then the page says:
        | decision | place   | words                                                      |
        | 4        | row     | not redone, see #5                                         |
        | 4        | .notice | Superseded, and not redone Because dana corrected #0 in #5 |
      And "#filters" on the page lacks "Still stands"
      When I type: cleveragents why order-17:4
      Then its output has "it was not redone"

    @frameworks
    Scenario: A framework's re-run
      Given the paper order on Pydantic AI was corrected by dana and re-run, keeping its email
      And its page is open
      Then the page says:
        | decision | place   | words                                                                     |
        | 7        | .notice | Redone as #15: get_quote(name="Globex") Because dana corrected #1 in #9   |
        | 8        | row     | redone as #16                                                             |
        | 5        | row     | reused in #13                                                             |
        | 10       | row     | not run; result of #2                                                     |
        | 10       | .notice | Not run. It was given the result of #2, which had other arguments         |
        | 11       | row     | reused from #3                                                            |
        | 9        | h2      | buyer calls pick_vendor                                                   |
        | 9        | detail  | corrected by dana                                                         |
        | 9        | detail  | In the re-run Ran anew #9 #15 #16 Reused #10 #11 #12 #13 #14              |
      And the page marks as run anew and as reused what the re-run reported
      And the page's filters list:
        | filter      | rows      |
        | Took effect | 1 2 3 5 7 |
      And "#filters" on the page lacks "Repeated call"
      And the header's counts are those of the plan's summary
      And the page offers no command for the decisions 1 7 12

  Rule: Each row names its agent where there are several

    Scenario Outline: A sub-agent <named>
      Given a trip that "lead" plans with a sub-agent <named>, and hands to "booker"
      And its page is open
      Then the rows name the agents lead, <shown>, <shown>, booker, booker, seater
      When I click "[data-view=timeline]" on the page
      Then the rows name the agents lead, <shown>, <shown>, booker, booker, seater

      Examples:
        | named          | shown        |
        | named "scout"  | scout        |
        | without a name | sub-agent #2 |

  Rule: The copied command corrects the decision

    Scenario Outline: The <part> in a conversation
      Given four refunds that were approved, rejected, edited and blocked
      And its page is open
      When I copy the command that corrects the <part> of decision <number>, put "<new>" for "<old>" and run it
      Then the newest decision corrects decision <number>, and has the <outcome>

      Examples:
        | part        | number | old        | new      | outcome                    |
        | arguments   | 1      | Neil       | Hara     | arguments {"to": "O'Hara"} |
        | result      | 1      | NEW RESULT | declined | result "declined"          |
        | reply       | 11     | NEW REPLY  | One is   | choice "One is"            |
        | user's turn | 0      | NEW TEXT   | Stop     | choice "Stop"              |

    Scenario: A choice, also one that the next run may still reuse
      Given the laptop buyer's vendor was corrected by dana
      And its page is open
      Then the page offers no command for the decisions 0 2
      When I copy the command that corrects the choice of decision 4, put "Rail" for "NEW CHOICE" and run it
      Then the newest decision corrects decision 4, and has the choice "Rail"
