@sqlite
Feature: Native replies take little room

  Scenario: The phrases that every stored native value needs never change
    Then the SHA-256 of the common phrases is "2ee64a63fed3ea0ae40b7f5d3e061aa1a52726f1f41f7e203e0a3f765b0e4fa5"

  Scenario: A native value can be read from its own entry, as the schema's description says
    When I record "a" with metadata {"tool": "order"} and native {"tool": "order", "finish_reason": "tool_calls"}
    Then zstd gives '{"tool":"order","finish_reason":"tool_calls"}' for the entry, with the common phrases, its body and its data

  @frameworks
  Scenario Outline: A real client's reply costs little more than its ids: <framework> on <api>
    When an agent in <framework> takes 3 tiny steps through <api>
    Then each of its 4 native replies is stored in at most <size> bytes

    Examples:
      | framework     | api       | size |
      | LangGraph     | chat      | 140  |
      | LangGraph     | responses | 120  |
      | LangGraph     | messages  | 160  |
      | Pydantic AI   | chat      | 120  |
      | Pydantic AI   | responses | 130  |
      | Pydantic AI   | messages  | 110  |
      | OpenAI Agents | chat      | 90   |
      | OpenAI Agents | responses | 90   |
