@sqlite @slow
Feature: Following a run in the viewer
  Every scenario also fails on a script error, a breach of the page's policy or a request to anywhere else.

  Background:
    Given Chromium
    And a viewer is running
    And a chat whose system prompt is "The customer is Grace Hopper"

  Scenario: A reader on the last row stays on the last row
    Given I am reading decision 1 in the viewer
    When the model replies "It is late"
    Then "#detail" in the viewer comes to read "It is late"
    And "#decisions" in the viewer comes to read "3"

  Scenario: A reader elsewhere keeps their place and what they opened
    Given the model replies "It is late"
    And I am reading decision 1 in the viewer
    And I switch its context to JSON
    When the model replies "Anything else?"
    And the call fails with "no such order"
    Then "#failures" in the viewer comes to read "1"
    And "#row-3" in the viewer comes to read "Anything else?"
    And "#detail" in the viewer comes to read "no such order"
    And "#detail [data-view][aria-pressed=true]" in the viewer comes to read "JSON"

  Scenario: A call has no result yet, until the run goes on without one
    Given I am reading decision 1 in the viewer
    Then "#row-1" in the viewer comes to read "no result yet"
    And "header" in the viewer comes to read "1 no result yet"
    And the viewer's header lacks "unknown" and "Written"
    When the model replies "It is late"
    Then "header" in the viewer comes to read "1 outcome unknown"
    And the viewer's header lacks "no result yet" and "Written"

  Scenario: A result is no longer expected after an hour
    Given I am reading decision 1 in the viewer
    When an hour passes in the viewer's tab
    Then "#row-1" in the viewer comes to read "may have run"
    And "header" in the viewer comes to read "1 outcome unknown"

  Scenario: Erasure and deletion reach an open page
    Given I am reading decision 1 in the viewer
    And I switch its context to JSON
    When "Grace Hopper" is erased behind the viewer's back
    Then "#detail" in the viewer comes to read "The customer is [erased]"
    When the call is deleted
    Then the viewer's rows come to be 0
    When the whole chat is deleted
    Then "#live" in the viewer comes to read "This run was deleted."
    And the viewer's page no longer shows "Where is my order?"

  Scenario: A search reaches contexts that were not loaded, the report downloads, and the viewer's end is noticed
    Given I am reading decision 0 in the viewer
    When I search the viewer's run for "Hopper"
    Then the viewer's rows come to be 1
    And "Download report" gives me "order-17.html"
    When the viewer stops
    Then "#live" in the viewer comes to read "The viewer has stopped."
