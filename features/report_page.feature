@memory @slow
Feature: Reading a plan's page in a browser
  Every scenario also fails on a script error, a breach of the page's policy or a network request.

  Background:
    Given Chromium

  Rule: The page shows a plan at a glance

    Background:
      Given the laptop order, with a failure and a correction
      And its page is open

    Scenario: The header sums the plan up, and the rows say in words what stands out
      Then "header" on the page reads "6 decisions, 1 correction, 1 failure, duration, Verified"
      And the page shows the plan's head
      And the page lists the rows 0 1 3 4 2 5
      And the dimmed rows are 1 3
      And "#row-1" on the page reads "40%, see #5"
      And "#row-3" on the page reads "failed"
      And "#row-4" on the page reads "irreversible, took effect"

    Scenario: A decision is shown with its alternatives, outcome, artifacts and links
      When I click "#row-1 .choice" on the page
      Then "#detail" on the page reads "Which vendor?, Acme is out of stock, 40% confident, The lowest price"
      And ".options" on the page reads "Chosen, Acme, 2 alternatives, Globex, Initech"
      And the rows marked as its basis are 0
      And the rows marked as its impact are 3 4
      When I click "#impact a >> text=place_order" on the page
      Then "#detail" on the page reads "Succeeded, 4711, orders/17.pdf"
      And the rows marked as its basis are 0 1 3

    Scenario: A superseded decision and its correction link to each other, and Back returns
      When I click "#row-3 a" on the page
      Then the selected decision is 5
      When I click "#detail .notice a" on the page
      Then the selected decision is 1
      When I go back in the browser
      Then the selected decision is 5

    Scenario: Branches collapse, and the timeline is in order of time
      When I click "#row-1 .twist" on the page
      Then the page lists the rows 0 1 2 5
      And "#row-1" on the page reads "+2, 1 inside"
      When I click "#expand" on the page
      And I click "[data-view=timeline]" on the page
      Then the page lists the rows 0 1 2 3 4 5
      When I click the far end of the strip
      Then the selected decision is 5

    Scenario: Search finds any field, and what the model first saw, whatever the case or accents
      Then searching the page finds:
        | words         | rows |
        | CAFE lowest   | 1    |
        | did not answer | 3    |
        | 4711          | 4    |
        | budget        | 1    |
        | #2            | 2    |
        | (.*           |      |

    Scenario: Filters narrow the list and combine
      When I click ".chip.failed" on the page
      And I click ".chip.unsure" on the page
      Then the page lists the rows 1 3
      When I choose the type "tool invocation" on the page
      Then the page lists the rows 3
      When I click "#clear" on the page
      And I click ".chip.related" on the page
      Then the page lists the rows 0 1 3 4

    Scenario: The keyboard reaches everything
      Then pressing keys on the page selects:
        | keys                            | decision |
        | j ArrowDown                     | 3        |
        | ArrowLeft ArrowLeft j           | 2        |
        | k ArrowRight ArrowRight         | 3        |
        | End                             | 5        |
        | c                               | 1        |
        | Home f                          | 3        |
        | t k                             | 2        |
        | / 4 7 1 1 Enter                 | 4        |
        | Escape j                        | 5        |
        | ? k Escape                      | 5        |

    Scenario: The address links to the selected decision
      When I click "#row-4 .choice" on the page
      And I open the page's address in a new tab
      Then the selected decision is 4

    Scenario: The theme follows the system until it is switched, and is then remembered
      Then the page's theme is light
      When the system turns dark
      Then the page's theme is dark
      When I click "#theme" on the page
      Then the page's theme is light
      When I open the page's address in a new tab
      And the system turns dark
      And I reload the page
      Then the page's theme is light
      And the theme was set before the page had a body

    Scenario: A phone needs no sideways scroll
      When I narrow the window to 360 pixels
      And I follow the link to decision 1
      Then the page is at most 360 pixels wide

  Rule: What the model saw reads as a conversation

    Scenario: What was new comes first, even if it repeats an earlier message, and the whole on request
      Given a plan of two agents that take turns, whose users keep saying "go on"
      And its page is open
      When I follow the link to decision 6
      Then ".context" on the page reads "New since #4, red 3, go on"
      And ".context .message" on the page lacks "red 2, blue"
      When I click "#detail [data-view=whole]" on the page
      Then ".context" on the page reads "red 0, red 2, red 3"

    Scenario: Of a text that grows under a clock, only the new lines come first
      Given a plan whose context is one text that grows under a clock
      And its page is open
      When I follow the link to decision 2
      Then ".context" on the page reads "It is 12:02, characters as before, Observation 42"
      And ".context" on the page lacks "Observation 41, Observation 7"

    Scenario: Each client's form of message shows its text, calls, results and images
      Given a plan with one exchange in each client's form
      And its page is open
      Then every form reads as the same conversation

    Scenario Outline: A message shows <what>
      When the model saw the data: [<message>]
      And its page is open
      Then ".message.<role>" on the page reads "<words>"
      And ".context" on the page lacks "<absent>"

      Examples:
        | what                       | message                                                                                                     | role      | words                     | absent      |
        | an unknown block as data   | {"role": "user", "content": ["Listen", {"type": "hologram", "depth": 31}]}                                  | user      | Listen, hologram, depth   | [hologram]  |
        | an unknown part as data    | {"kind": "response", "parts": [{"part_kind": "hologram", "depth": 31}]}                                     | assistant | hologram, depth, 31       | Empty       |
        | an unknown item as data    | {"type": "compaction", "encrypted_content": "c2VhbGVk"}                                                     | other     | compaction, c2VhbGVk      | Empty       |
        | a picture's address        | {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "file:///cat.png"}}]}               | user      | file:///cat.png           | [image_url] |
        | a refusal                  | {"role": "assistant", "content": null, "refusal": "I cannot"}                                               | assistant | Refusal, I cannot         | Empty       |
        | a thought                  | {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hmm", "signature": "c2ln"}]}            | assistant | Reasoning, Hmm            | c2ln        |
        | a thought in two pieces    | {"type": "reasoning", "summary": [{"text": "First"}, {"text": "Second"}]}                                   | assistant | Reasoning, First Second   | summary     |
        | a failed result            | {"role": "user", "content": [{"type": "tool_result", "is_error": true, "content": "Down"}]}                 | tool      | Error, Down               | is_error    |
        | a search that was hosted   | {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "trains"}}                | assistant | Calls web_search, trains  | Empty       |
        | its own word for its role  | {"role": "developer", "content": "Be brief"}                                                                | system    | developer, Be brief       | content     |
        | a pair of role and content | ["human", "Hello"]                                                                                          | user      | human, Hello              | [           |
        | a call in Gemini's form    | {"role": "model", "parts": [{"functionCall": {"name": "forecast", "args": {"city": "Oslo"}}}]}              | assistant | Calls forecast, city Oslo | args        |

    Scenario: Contexts of every shape come back exactly
      Given a plan with steps in every shape
      And its page is open
      Then a sample of its contexts on the page equals what was recorded

    Scenario: Any JSON comes back exactly, however it is edited from step to step
      Given a plan of odd and randomly edited contexts
      And its page is open
      Then each of its contexts on the page equals what was recorded

  Rule: The page holds up

    Scenario: Recorded markup stays text
      Given a plan with markup in every place that holds text
      And its page is open
      Then every view shows that markup as text, and none of it became an element
      And the page's policy refuses a script that is added to it

    Scenario: A deleted decision leaves a gap that the tree passes through
      Given the laptop order, with a failure and a correction
      And its decision 1 is erased
      And its page is open
      Then the page lists the rows 0 2 3 4 5
      And "header" on the page reads "5 decisions, Verified"
      When I follow the link to decision 1
      Then "#detail" on the page reads "not on this page"

    @sqlite
    Scenario Outline: A damaged plan gives a page that says so and shows the rest: <damage>
      Given the laptop order, with a failure and a correction
      And its store has <damage>
      And its page is open
      Then "header" on the page reads "Verification failed"
      And "#problems" on the page reads "damaged or was altered"
      And "#rows" on the page reads "Buy 40 laptops, place_order()"
      And each of its rows can be selected

      Examples:
        | damage                 |
        | an edited choice       |
        | fields of the wrong type |
        | an unreadable decision |
        | an unreadable context  |
        | a missing entry        |

    Scenario: A chain of 10,000 decisions can be walked and searched
      Given a chain of 10000 decisions for a page
      And its page is open
      Then the page has drawn fewer than 200 rows
      And pressing keys on the page selects:
        | keys                    | decision |
        | End k                   | 9998     |
        | / s t e p 7 7 7 7 Enter | 7777     |
      And "#basis" on the page reads "7,777"
      When I click "#clear" on the page
      And I click "#collapse" on the page
      Then the page lists the rows 0 1

    @runs
    Scenario: The longest real run makes a small page that holds its last context
      Given the longest real run, imported
      And its page is open
      Then the page is under three times the final context plus 300 kB
      And the last context on the page equals what was recorded

  Rule: A recorded run reads like the conversation

    Scenario: The list shows who spoke, and all that the user said
      Given the imported chat "trip", in which the user speaks three times
      And its page is open
      Then "#row-2" on the page reads "user, its code is ZFA04Y., agent calls, move"
      And "#rows" on the page lacks "What"
      And none of the user's words on the page is cut off

    Scenario: Events, setbacks and what is known of a model call are shown
      Given the run "rough", in which much goes wrong
      And its page is open
      Then "#rows" on the page reads "not run, user rejected the call, broke off, I will, cut off, cached"
      And "#row-6" on the page reads "blocked"
      When I click "#row-1 .choice" on the page
      Then "#detail" on the page reads "served by, small-2026, response id, reply-1, model took, 1.5 s"
