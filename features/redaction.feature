@memory
Feature: Redaction sees text before it is shortened or rewritten

  Scenario: A card number that lies across the end of a call's label is hidden
    Given a service that hides card numbers
    When a model calls pay with 180 letters and then "4111222233334444"
    Then the call's label ends with 'xx [card]")'

  Scenario: A number is redacted once a label makes text of it
    Given a service that hides card numbers
    When a model calls pay with the arguments {"cards": [4111222233334444], "amount": 5}
    Then the call's label ends with 'pay(cards=[[card]], amount=5)'

  Scenario: A redactor that judges whole values sees each argument alone
    Given a service that hides any text that begins with sk-
    When a model calls pay with the arguments {"key": "sk-abcdef", "also": ["sk-ghijkl"]}
    Then the call's label ends with 'pay(key="[key]", also=["[key]"])'

  Scenario: A redactor that gives pseudonyms gives the same one everywhere
    Given a service that adds 1 to each card number
    When the user says "Pay 4111222233334444", and the model calls pay with that card
    Then the only card number stored is 4111222233334445

  Scenario: An exception is redacted before it is cut
    Given a service that hides card numbers
    When a step raises a ValueError of 99975 letters and then "4111222233334444"
    Then the step's stored error ends with "xx [card]"

  Scenario Outline: No long piece of a secret is stored, wherever it lies in what <source> is given
    Then a secret at each offset up to <last>, in every field given to <source>, leaves no piece of 6 characters

    Examples:
      | source            | last |
      | a Conversation    | 210  |
      | the chat importer | 210  |
      | the ATIF importer | 210  |

    @frameworks @slow
    Examples: Recorders
      | source        | last |
      | LangGraph     | 210  |
      | Pydantic AI   | 210  |
      | OpenAI Agents | 210  |

  @frameworks @slow
  Scenario Outline: Redaction does not make a call look edited
    Given a service that gives each card number a new token every time
    And an agent on <framework>
    And its model answers "Go" with
      | text | calls                           |
      |      | weather(city=x4111222233334444) |
      | Done |                                 |
    When the agent is run sync on "Go"
    Then the agent's plan reads
      """
      prompt_definition: Go
        tool_invocation: weather(city="x[token *]") -> sunny in x[token *]
        response: Done
      """

    Examples:
      | framework     |
      | LangGraph     |
      | Pydantic AI   |
      | OpenAI Agents |

  @frameworks @slow
  Scenario: A redacted user turn that is tried again after a failure is recorded once
    Given a service that hides card numbers
    And an agent on LangGraph with threads
    And its model answers "Pay 4111222233334444" with
      | text | fails |
      |      | yes   |
      | Paid |       |
    When the model cannot be reached as the agent is told "Pay 4111222233334444" in the thread "t"
    And the agent is told "Pay 4111222233334444" in the thread "t"
    Then the agent's plan reads
      """
      prompt_definition: Pay [card]
        error_recovery: (no reply) -> failed: ConnectionError
        response: Paid
      """
