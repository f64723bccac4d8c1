@frameworks @memory
Feature: The scripted model server
  Scenarios that record a real client rely on this server to speak as the providers do.

  Scenario Outline: The real client reads a <api> reply as it was sent, streamed or not
    Given a model server that always thinks "Look it up", says "One moment" and calls "weather" for "Oslo"
    When the real client asks it "Is it dry?" through <api>, plainly and then streamed
    Then the server saw "Is it dry?" both times
    And both replies hold all that the server sent, including "Look it up, One moment, weather, Oslo"

    Examples:
      | api       |
      | chat      |
      | responses |
      | messages  |
