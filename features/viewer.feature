@sqlite
Feature: The viewer's server
  `cleveragents ui` shows a database to one reader on this machine, and changes nothing in it.

  Rule: The command starts and stops cleanly

    Scenario: It prints an address that works, and Ctrl-C ends it quietly with a page open
      Given the laptop order, with a failure and a correction
      When I start the viewer as a process
      And a client keeps its connection to the run's page open
      And I press Ctrl-C in the viewer's terminal
      Then the viewer ends with the status 0, having noted only "Press Ctrl-C to stop."

    Scenario: A busy port is named
      Given a viewer is running
      When I ask for another viewer on the same port
      Then the command fails, saying "is in use; give another with --port"

    Scenario: It creates no database
      When I type: cleveragents ui --no-browser --port 0 --db missing.db
      Then the command fails, saying "does not exist"
      And no "missing.db" has been created

    Scenario: Without its extra, it says what to install
      Given Starlette is not installed
      When I type: cleveragents ui
      Then the command fails, saying "pip install 'cleveragents[ui]'"

    Scenario Outline: The command to copy names the database, and never its password
      Then for the database "<database>" the viewer's commands end in "<option>"

      Examples:
        | database                                                  | option                                               |
        | /data/my runs.db                                          | --db '/data/my runs.db'                              |
        | postgresql://ada:hunter2@db/runs                          | --db postgresql://ada@db/runs                        |
        | postgresql://db/runs?password=hunter2&sslmode=verify-full | --db 'postgresql://db/runs?sslmode=verify-full'      |

    @postgres
    Scenario: It works where it may not write
      Given the laptop order, with a failure and a correction
      And the server refuses every write from now on
      And a viewer is running
      Then the viewer's list, run and download each name "order-17"

  Rule: Only the holder of the printed address gets an answer

    Background:
      Given the laptop order, with a failure and a correction
      And a viewer is running

    Scenario: Every address needs the token, and every answer is kept private
      Then these paths answer with the token, and are refused without it or with that of another viewer:
        | path              |
        | /                 |
        | /run              |
        | /run/changes      |
        | /run/report       |
        | /assets/page.css  |
        | /static/error.css |
      And each of those answers had these headers, and set no cookie:
        | header                  | holds                  |
        | Cache-Control           | no-store               |
        | X-Content-Type-Options  | nosniff                |
        | Referrer-Policy         | no-referrer            |
        | Content-Security-Policy | default-src 'none'     |
        | Content-Security-Policy | frame-ancestors 'none' |

    Scenario: Other host names and other methods are refused
      Then the run's page answers as follows:
        | method | host                  | status |
        | GET    | localhost:9000        | 200    |
        | HEAD   | 127.0.0.1             | 200    |
        | GET    | example.com           | 403    |
        | GET    | localhost.example.com | 403    |
        | POST   | 127.0.0.1             | 405    |
        | DELETE | 127.0.0.1             | 405    |

    Scenario: An address that leads nowhere says why
      Then the viewer answers these addresses with a page that leads back to the list:
        | path     | plan     | status | says             |
        | /run     | order-18 | 404    | order-18         |
        | /run     |          | 400    | names no plan    |
        | /nowhere |          | 404    | has no such page |

    Scenario: An unforeseen error shows neither its text nor a traceback
      Given the viewer's reads fail with the text "password=hunter2"
      Then the viewer answers these addresses with a page that leads back to the list:
        | path | plan     | status | says                    |
        | /run | order-17 | 500    | unexpected RuntimeError |
      And those pages lack "hunter2" and "Traceback"

    Scenario: One slow request holds up no other
      Given a download is stuck in the database
      Then a tab can still open the run

    @persistent
    Scenario: The download is the report
      Then the downloaded "order-17.html" equals the command's report but for the time, and lacks the token

  Rule: A tab holds what a report written at that moment would

    Background:
      Given a viewer is running

    @persistent
    Scenario: New turns, late outcomes and corrections arrive as changes
      Given a chat whose call "lookup" has no outcome yet
      And a tab follows it
      When the call returns "Order ORD-48213 is late"
      Then the tab is sent only the rows 1, and agrees with a report
      When the model replies "ORD-48213 is late, and so is ORD-99999"
      Then the tab is sent only the rows 1 2, and agrees with a report
      When the reply is corrected to "It is late"
      Then the tab agrees with a report
      And the tab is sent nothing more

    Scenario: A re-run changes the marks of the rows before it
      Given the laptop buyer's vendor was corrected by dana
      And a tab follows it
      When the laptop buyer runs again
      Then the tab is sent only the rows 1 3 4 5 6 7, and agrees with a report

    Scenario: A result that is recorded late becomes the source of a value in an earlier row
      Given a chat whose call "lookup" has no outcome yet
      And the reply "ORD-48213 is late" is recorded without its context
      And a tab follows it
      When the call returns "Order ORD-48213"
      Then the tab is sent only the rows 1 2, and agrees with a report

    Scenario: A context that changes as it grows is traced anew
      Given a chat whose system prompt is "Our desk is DESK-1111"
      And the model replies "Ask at DESK-1111"
      And a tab follows it
      When the system prompt becomes "Our desk is DESK-2222"
      And the model replies "Ask at DESK-2222"
      Then the tab is sent only the rows 3, and agrees with a report

    Scenario: Two tabs on one run each get every change
      Given a chat whose call "lookup" has no outcome yet
      And a tab follows it
      When the call returns "Order ORD-48213 is late"
      And 1 more tabs open it
      And the model replies "ORD-48213 is late"
      And 1 more tabs open it
      Then the tab is sent only the rows 1 2, and agrees with a report

    Scenario: A reload lists no decisions again
      Given a chat whose call "lookup" has no outcome yet
      And a tab follows it
      Then a new tab gets the same rows although the viewer can list no decisions

    Scenario: Contexts are sent only on request
      Given a chat whose system prompt is "Never mention the penguins"
      When a tab follows it
      Then the tab has not been sent "penguins"
      When the tab asks for the contexts
      Then the tab holds "penguins"

    Scenario: A secret that only a context names is masked in a row
      Given a chat whose system prompt is "DB_PASSWORD=plum7Tree9x"
      And the model replies "I logged in with plum7Tree9x"
      When a tab follows it
      Then the tab has not been sent "plum7Tree9x"
      And the tab agrees with a report

    Scenario: A secret that was named earlier is masked when it comes back bare
      Given a chat whose system prompt is "DB_PASSWORD=plum7Tree9x"
      And a tab follows it
      When the model replies "I logged in with plum7Tree9x"
      Then the tab is sent only the rows 2, and agrees with a report
      And the tab has not been sent "plum7Tree9x"

    Scenario: A secret that is named late is masked in the rows before
      Given a chat whose call "lookup" has no outcome yet
      And the call returns "plum7Tree9x"
      And a tab follows it
      When the model replies "So DB_PASSWORD=plum7Tree9x"
      Then the tab agrees with a report
      And the tab no longer holds "plum7Tree9x"

    @persistent
    Scenario: Erased text is not served from a cache
      Given a chat whose system prompt is "The customer is Grace Hopper"
      And a tab follows it
      When "Grace Hopper" is erased behind the viewer's back
      And the tab asks for the contexts
      Then the tab has not been sent "Grace Hopper"
      And the tab holds "The customer is [erased]"

    Scenario: A label is erased from an open tab, though no head shows that
      Given a chat whose call "lookup" has no outcome yet
      And it has the label user=grace
      And a tab follows it
      When "grace" is erased from that label
      And 1 more tabs open it
      Then the tab is sent a header with "user=[erased]"

    Scenario Outline: A plan with <damage> opens as its report does
      Given the laptop order, with a failure and a correction
      And its store has <damage>
      When a tab follows it
      Then the tab has been sent "Verification failed"
      And the tab agrees with a report

      Examples:
        | damage                   |
        | an unreadable decision   |
        | fields of the wrong type |
        | an unreadable context    |
        | a missing entry          |

    Scenario: A tab whose run was dropped from memory goes on
      Given a chat whose call "lookup" has no outcome yet
      And a tab follows it
      When 8 more tabs open it
      Then the tab is sent nothing more
      When the call returns "late"
      Then the tab is sent the whole run, and agrees with a report

    Scenario: A plan that was edited in the database no longer opens as verified
      Given a chat whose call "lookup" has no outcome yet
      And a tab follows it
      When someone edits the call in the database
      And a tab follows it
      Then the tab has been sent "Verification failed"
