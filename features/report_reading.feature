@memory @slow
Feature: Searching, copying and reading a plan's page

  Background:
    Given Chromium

  Rule: A search says where each hit is, and goes there

    Scenario: An error that four calls return is four hits, and not the decision that only has its words
      Given an imported chat whose calls return:
        | result                        |
        | KeyError: "région" in load(x) |
        | ok                            |
        | KeyError: "région" in load(x) |
        | KeyError: "région" in load(x) |
        | load(x) in "région" KeyError: |
        | KeyError: "région" in load(x) |
      And its page is open
      When I search the page for: keyerror:  "region" in load(x)
      Then the hits on the page are:
        | row | where                   | excerpt                       |
        | 1   | Result, then seen at #2 | KeyError: "région" in load(x) |
        | 3   | Result, then seen at #4 | KeyError: "région" in load(x) |
        | 4   | Result, then seen at #5 | KeyError: "région" in load(x) |
        | 6   | Result, then seen at #7 | KeyError: "région" in load(x) |
      When I click "#search-note button" on the page
      Then the page lists the rows 1 3 4 5 6

    Scenario: A message that reaches the model four times is four hits, however long it stays in the context
      Given a plan whose model is told, step by step: Start, Disk full, Disk full, Fine, Disk full, Fine, Disk full
      And its page is open
      When I search the page for: disk full
      Then the hits on the page are:
        | row | where             | excerpt   |
        | 1   | Seen by the model | Disk full |
        | 2   | Seen by the model | Disk full |
        | 4   | Seen by the model | Disk full |
        | 6   | Seen by the model | Disk full |

    Scenario Outline: Choosing a hit shows the match <place>
      Given a plan with a needle in each place that starts closed
      And its page is open
      When I search the page for: <line>
      And I click ".row:last-child" on the page
      Then the match in view reads: <marked>

      Examples:
        | place                           | line               | marked             |
        | megabytes into a result         | needle in a result | needle in a result |
        | in a late field, inside of JSON | needle "in" JSON   | needle \"in\" JSON |
        | in the 150th message            | needle in a chat   | needle in a chat   |
        | in a folded list of tools       | needle in a tool   | needle in a tool   |
        | that only the JSON view has     | needle-in-an-id    | needle-in-an-id    |

  Rule: A long conversation can be read and taken whole

    Background:
      Given a decision that saw 284 messages of 30 lines
      And its page is open
      When I click "[data-view=whole]" on the page

    Scenario: One click opens everything
      When I click ".context .expand" on the page
      Then the page shows 284 messages with nothing left to open
      And ".message:last-child" on the page reads "message 283 line 29"

    Scenario: What is copied is whole, also while it is folded
      When I copy with ".message:first-child .copy" on the page, and paste
      Then the clipboard has 30 lines, from "message 0 line 0" to "message 0 line 29"
      When I copy with "text=Copy conversation" on the page, and paste
      Then the clipboard has 9087 lines, from "[user]" to "message 283 line 29"
      When I click "[data-view=json]" on the page
      And I copy with "text=Copy JSON" on the page, and paste
      Then the clipboard has the recorded context

  Rule: The page is legible

    Scenario: A text does not look like the value that it spells
      When the model saw the data: {"a": "1", "b": 1, "c": "true", "d": true, "e": "null", "f": null, "g": "", "h": "[]", "i": [], "j": "one"}
      And its page is open
      Then the values in ".context" on the page are: "1" 1 "true" true "null" null "" "[]" [] one

    Scenario Outline: A call's arguments and its result keep text and values apart: <value>
      Given a call that takes and returns the JSON <value>
      And its page is open
      Then the values in ".chosen" on the page are: <value>
      And the values in ".panel" on the page are: <value>

      Examples:
        | value  |
        | "1"    |
        | 1      |
        | "null" |
        | ""     |

    Scenario Outline: All text has a contrast of 4.5 to 1 in the <theme> theme
      Given the laptop order, with a failure and a correction
      And its page is open
      When the system's theme is <theme>
      Then the text has a contrast of at least 4.5 to 1:
        | after                |
        | click #row-1 .choice |
        | click #row-3 .choice |
        | click #row-4 .choice |
        | click #row-5 .choice |
        | click #collapse      |
        | click .chip.unsure   |
        | press / e            |
        | click #help          |

      Examples:
        | theme |
        | light |
        | dark  |

    Scenario: On a phone the linked decision is in view, and the list is one tap away
      Given the laptop order, with a failure and a correction
      When its page is opened at "#1"
      And I narrow the window to 390 pixels
      Then "#detail .heading" is in view on the page
      And "#detail .chosen" is in view on the page
      When I click "#next" on the page
      Then the selected decision on the phone is 3
      When I click "#to-list" on the page
      And I click "#row-4 .choice" on the page
      Then the selected decision on the phone is 4
      When I go back in the browser
      Then "#row-4" is in view on the page

  @sqlite
  Rule: In the viewer, contexts that are missing are never passed over

    Scenario: A search and a context say that they could not be loaded
      Given a viewer is running
      And a chat whose system prompt is "The customer is Grace Hopper"
      And I am reading decision 0 in the viewer
      When the viewer stops
      And I search the viewer's run for "order"
      Then "#search-note" in the viewer comes to read "could not be loaded, so it is not searched"
      And "#shown" in the viewer comes to read "so far"
      When I click "#clear" on the page
      And I click "#row-1" on the page
      Then "#context" in the viewer comes to read "This context could not be loaded. The viewer has stopped."
