@sqlite @slow
Feature: Listing, charting and comparing runs in the viewer
  Every scenario also fails on a script error, a breach of the page's policy or a request to another address.
  Each turn has 1,000 tokens and takes a second. A refund takes three seconds, a search two, and other tools one.

  Background:
    Given Chromium
    And a reader of the viewer's list

  Rule: The list finds runs

    Background:
      Given these runs of a help desk
        | run    | started          | task            | labels        | model  | calls                                   |
        | desk-1 | 2026-03-02 09:00 | Refund ORD-1041 | user=bob      | gpt-4o | lookup ok, refund ok                    |
        | desk-2 | 2026-03-02 23:30 | Refund ORD-1077 | user=ada, vip | gpt-4o | lookup ok, refund failed, refund failed |
        | desk-3 | 2026-03-05 10:00 | Find a flight   | user=ada      | house  | search unknown                          |

    Scenario: The first page sums up each run, and all of them by day and by tool
      When the reader opens "/"
      Then the list of runs reads
        | run    | task            | labels       | started          | duration | steps | outcomes  | tokens | cost    |
        | desk-3 | Find a flight   | user=ada     | 2026-03-05 10:00 | 3.0 s    | 2     | 1 unknown | 1000   | –       |
        | desk-2 | Refund ORD-1077 | user=ada vip | 2026-03-02 23:30 | 10 s     | 4     | 2 failed  | 3000   | $0.0097 |
        | desk-1 | Refund ORD-1041 | user=bob     | 2026-03-02 09:00 | 6.0 s    | 3     |           | 2000   | $0.0065 |
      And the charts' table reads
        | day        | runs   | failures            | tokens       |
        | 2026-03-02 | 2 runs | 2 failed, 0 unknown | 5,000 tokens |
        | 2026-03-03 | 0 runs | 0 failed, 0 unknown | 0 tokens     |
        | 2026-03-04 | 0 runs | 0 failed, 0 unknown | 0 tokens     |
        | 2026-03-05 | 1 run  | 0 failed, 1 unknown | 1,000 tokens |
      And the viewer's "#chart-tokens .headline" says "6000 $0.0163+"
      And the chart "Slowest tools" ranks
        | tool   | durations                           |
        | refund | median 3.0 s, 95th percentile 3.0 s |
        | search | median 2.0 s, 95th percentile 2.0 s |
        | lookup | median 1.0 s, 95th percentile 1.0 s |
      And the chart "Most failing tools" ranks
        | tool   | outcomes                          |
        | refund | 2 failed and 0 unknown of 3 calls |
        | search | 0 failed and 1 unknown of 1 call  |

    Scenario: Among very many steps the charts begin with the latest, say so, and add the rest on request
      Given charts that take at most 5 steps at first
      And a query has stored the facts
      When the reader opens "/"
      Then the runs listed are "desk-3, desk-2, desk-1"
      And the viewer's "#charts .cut" says "Charted only since 2026-03-03 00:00 UTC"
      And the viewer's "#chart-runs .headline" says "1 on 2026-03-05"
      When the reader has all of them charted
      Then the viewer's "#chart-runs .headline" says "3 in all"

    Scenario: The address holds every filter
      Then each of these addresses lists its runs
        | address                                 | runs           |
        | /?plan=desk-2                           | desk-2         |
        | /?label=user=ada&label=vip              | desk-2         |
        | /?since=2026-03-04                      | desk-3         |
        | /?until=2026-03-02 12:00 UTC            | desk-1         |
        | /?tool=refund&actor=desk                | desk-2, desk-1 |
        | /?model=house                           | desk-3         |
        | /?outcome=succeeded                     | desk-2, desk-1 |
        | /?containing=ORD-1041                   | desk-1         |
        | /?type=prompt_definition&outcome=failed |                |

    Scenario: A bad value or an empty answer says what to do
      Then each of these addresses explains itself
        | address                             | message                                                    |
        | /?since=soon                        | Since is not a time; write it as 2027-01-05                |
        | /?since=2026-03-05&until=2026-03-01 | must be before Until                                       |
        | /?outcome=maybe&type=guess          | or "succeeded". Type must be one of: prompt_definition     |
        | /?after=deleted                     | The run that this page follows is gone                     |
        | /?tool=search&outcome=failed        | An imported run seldom says whether a call worked          |
        | /compare?first=desk-1&second=gone   | there is no run 'gone'                                     |
        | /compare?first=desk-1               | a comparison needs two runs; tick them in the list of runs |

    Scenario: A long name fits its box
      When the reader opens "/?tool=update_reservation_passengers"
      Then the filter tool shows all of its text

    Scenario: A click on a label, a day or a tool narrows the list and the charts, and Back undoes it
      When the reader opens "/"
      And the reader follows "user=ada" in "#runs"
      Then the runs listed are "desk-3, desk-2"
      When the reader clicks the bar of "2026-03-02"
      Then the runs listed are "desk-2"
      And the viewer's "#chart-runs .headline" says "1 on 2026-03-02"
      When the reader follows "refund" in "#chart-failing"
      Then the viewer's address holds "since=2026-03-02 00:00 UTC&until=2026-03-03 00:00 UTC&label=user=ada&tool=refund&outcome=failed"
      When the reader goes back in the history
      Then the filter Tool is empty
      When the reader follows "user=ada" in "#chips"
      Then the runs listed are "desk-2, desk-1"

    Scenario: A typed date is local, the page says how it was read, and the form follows the history
      Given the viewer's machine is in the time zone "JST-9"
      When the reader opens "/"
      And the reader filters by Since "2026-03-03"
      Then the viewer's address holds "since=2026-03-03"
      And the runs listed are "desk-3, desk-2"
      And the viewer's "#chips" says "Since 2026-03-02 15:00 UTC"
      And the viewer's "#zone" says "Times are in UTC; a date that you type is local (JST, UTC+09:00)"
      When the reader goes back in the history
      Then the filter Since is empty
      When the reader goes forward in the history
      Then the filter Since holds "2026-03-03"

    Scenario: A run opens at its first step that matches
      When the reader opens "/?containing=No such card"
      Then the list of runs reads
        | run    | match                    |
        | desk-2 | #2 refund() No such card |
      When the reader follows "desk-2" in "#runs"
      Then the run "desk-2" is open at its step 2

    Scenario: The list neither waits for the charts nor moves when they arrive
      When the reader opens the list while the charts are held back
      Then the runs listed are "desk-3, desk-2, desk-1"
      When the charts arrive
      Then the list has not moved
      When the reader opens the list while the charts are held back
      And the charts are refused
      Then the viewer's "#charts" says "The charts cannot be shown: the store is busy"

  Rule: Any number of runs over any length of time

    Scenario: An empty database says how to fill it
      When the reader opens "/"
      Then the viewer's ".empty" says "cleveragents demo records a run"

    Scenario: Pages go both ways, and runs on different pages can be compared
      Given 27 runs, one every 1 hours from 2026-03-02 00:10, whose calls work, fail and end unknown in turn
      When the reader opens "/"
      And the reader ticks "run-27"
      And the reader follows "Older" in "footer"
      Then the runs listed are "run-2, run-1"
      And the viewer's "#shown" says "26–27 of 27"
      When the reader ticks "run-1"
      And the reader follows "Newer" in "footer"
      Then the runs listed are run-27 down to run-3
      When the reader compares the ticked runs
      Then the viewer's address holds "first=run-27&second=run-1"

    Scenario Outline: The charts of <span> add up
      Given 12 runs, one every <hours> hours from 2023-01-31 00:10, whose calls work, fail and end unknown in turn
      When the reader opens "/"
      Then the charts have <bars> bars by <unit>, each as a plain count has it

      Examples:
        | span        | hours | bars | unit  |
        | one day     | 2     | 24   | hour  |
        | half a year | 400   | 27   | week  |
        | three years | 2400  | 38   | month |

  Rule: Two runs stand side by side

    Scenario: The comparison shows where two runs part, and what differs inside each step
      Given the run "good" with the task "Refund me" and these steps
        | tool   | says             | result                         | times |
        | wait   | {}               | ok                             | 6     |
        | lookup | {}               | {"id": 7, "card": "card_4421"} |       |
        | refund | {"amount": 1}    | done                           |       |
        |        | It is on its way |                                |       |
      And the run "bad" with the task "Refund me" and these steps
        | tool   | says             | result    | times | outcome |
        | wait   | {}               | ok        | 6     |         |
        | lookup | {}               | {"id": 7} |       |         |
        | refund | {"amount": "1"}  | done      |       |         |
        | notify | {}               |           |       | failed  |
        |        | It is on its way |           |       |         |
      When the reader opens "/compare?first=good&second=bad"
      Then the compared totals read
        | steps   | failures | unknown | duration  | tokens     |
        | 10      | 0        | 0       | 19 s      | 9000       |
        | 11 +10% | 1        | 0       | 21 s +11% | 10.0k +11% |
      And the viewer's "#verdict" says "They first part at A #7 and B #7"
      And the viewer's "#tally" says "8 same 2 changed 1 only in B"
      And the compared steps read
        | A                           | B                             | differs in       | only A | only B |
        | user Refund me              | user Refund me                |                  |        |        |
        | desk calls wait()           | desk calls wait()             |                  |        |        |
        | desk calls lookup()         | desk calls lookup()           | result.card      |        |        |
        | desk calls refund(amount=1) | desk calls refund(amount="1") | arguments.amount |        | " "    |
        |                             | desk calls notify()           |                  |        |        |
        | desk It is on its way       | desk It is on its way         |                  |        |        |
      And the viewer's "#step-7 .field" says "result.card "card_4421" result.card absent"
      When the reader unfolds "5 equal steps"
      Then 11 compared steps can be seen
      When the reader follows "#9" in "#step-9"
      Then the run "bad" is open at its step 9

    Scenario: A long comparison comes in pages, and its links cross them
      Given the run "good" with the task "Chat" and these steps
        | tool   | says | result | times |
        |        | Yes  |        | 300   |
        | lookup | {}   | ok     |       |
      And the run "bad" with the task "Chat" and these steps
        | tool | says | result | times |
        |      | No   |        | 300   |
      When the reader opens "/compare?first=good&second=bad"
      And the reader follows "A #301" in "#verdict"
      Then the viewer's "footer" says "Page 2 of 2"
      And the viewer's ".step:target" says "Their tool calls first differ here"

  Rule: What was recorded stays text, and credentials stay masked

    Scenario: Markup is shown as it was written
      Given two runs in which every text is <img src=x onerror=alert(1)>"'&amp;#?%
      When the reader opens "/"
      And the reader follows "<img" in "#runs .labels"
      And the reader follows "<img" in "#chart-failing"
      Then the runs listed are "<img src=x onerror=alert(1)>"'&amp;#?%2, <img src=x onerror=alert(1)>"'&amp;#?%"
      And no recorded text has become an element
      When the reader ticks every run
      And the reader compares the ticked runs
      Then the viewer's "#steps .error" says "<img src=x onerror=alert(1)>"'&amp;#?%2"
      And no recorded text has become an element

    Scenario: A password is masked in a task although only a call or a context names it
      Given the run "short" with the task "Log in with tr0ub4dor-3" and these steps
        | tool  | says                        | result |
        | login | {"password": "tr0ub4dor-3"} | ok     |
      And the run "short" has the label "api_key" with the value "k-81f2c7"
      And the run "long" with the task "Log in with tr0ub4dor-4" and these steps
        | tool  | says                        | result | times |
        | login | {"password": "tr0ub4dor-4"} | ok     |       |
        |       | Waiting                     |        | 150   |
      And the model of a run "told" with the task "Try tr0ub4dor-5" saw "DB_PASSWORD=tr0ub4dor-5"
      When the reader opens "/"
      Then the list of runs reads
        | run   | task                            | labels                      |
        | told  | Try [masked credential]         |                             |
        | short | Log in with [masked credential] | api_key=[masked credential] |
        | long  | Log in with [masked credential] |                             |
      And the viewer has sent no "tr0ub4dor"
      And the viewer has sent no "k-81f2c7"
      When the reader opens "/compare?first=short&second=long"
      Then the viewer's "#step-1" says "What differs is masked"
      And the viewer has sent no "tr0ub4dor"
      And the viewer has sent no "k-81f2c7"

    Scenario: A run that gains a credential after it was listed is masked from then on
      Given the run "live" with the task "Use tr0ub4dor-3" and these steps
        | tool | says | result |
      When the reader opens "/"
      Then the viewer's "#runs .task" says "Use tr0ub4dor-3"
      Given the run "live" with the task "Go on" and these steps
        | tool  | says                        | result |
        | login | {"password": "tr0ub4dor-3"} | ok     |
      When the reader opens "/?tool=login"
      Then the viewer has sent no "tr0ub4dor"
      And the runs listed are "live"
