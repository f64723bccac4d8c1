@traced @frameworks @memory
Feature: Recording real frameworks through their spans

  Scenario Outline: <framework> with <setting> is recorded whole by the time its program exits
    When <framework> runs with <setting>, asks for the weather twice at once and then asks an expert
    Then the traced plan is:
      | under | actor   | choice                               | tokens | result         | success |
      |       | user    | Weather in Paris and Atlantis?       |        |                |         |
      | 0     | weather | get_weather(city="Paris")            | 20 7   | sunny in Paris | True    |
      | 0     | weather | get_weather(city="Atlantis")         |        | <failure>      | False   |
      | 0     | weather | ask_expert(task="Is Atlantis real?") | 20 7   | A myth.        | True    |
      | 3     | expert  | Is Atlantis real?                    |        |                |         |
      | 4     | expert  | A myth.                              | 20 7   |                |         |
      | 0     | weather | Paris is sunny.                      | 20 7   |                |         |

    Examples:
      | framework       | setting                                                  | failure                 |
      | Strands         | OTEL_SEMCONV_STABILITY_OPT_IN=                           | Error: no such city     |
      | Strands         | OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental | Error: no such city     |
      | Agent Framework | ENABLE_SENSITIVE_DATA=true                               | Error: Function failed. |

  Scenario: Without content the calls and tokens are recorded, and the program is told once how to get more
    When Agent Framework runs with ENABLE_SENSITIVE_DATA=false, asks for the weather twice at once and then asks an expert
    Then the traced plan is:
      | under | choice                 | tokens | success |
      |       | (content not captured) |        |         |
      | 0     | get_weather()          | 20 7   | True    |
      | 0     | get_weather()          |        | False   |
      | 0     | ask_expert()           | 20 7   | True    |
      | 3     | (content not captured) |        |         |
      | 4     | (content not captured) | 20 7   |         |
      | 0     | (content not captured) | 20 7   |         |
    And the traced program said once "ENABLE_SENSITIVE_DATA=true"
