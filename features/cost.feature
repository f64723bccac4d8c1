Feature: What a run cost
  The prices are those that come with genai-prices, on days long past.

  @memory
  Scenario Outline: <promise>
    Given "p" has these model calls:
      | model   | day   | usage   |
      | <model> | <day> | <usage> |
    Then the cost of "p" is <cost>

    Examples:
      | promise                          | model             | day        | usage                                                                   | cost    |
      | Cached input is cheaper          | gpt-4o            | 2025-01-01 | {"input_tokens": 100000, "output_tokens": 1000, "cached_tokens": 20000} | 0.235   |
      | A name may give its provider     | openai:gpt-4o     | 2025-01-01 | {"input_tokens": 100000}                                                | 0.25    |
      | Reasoning is paid for once       | o3                | 2025-07-01 | {"input_tokens": 0, "output_tokens": 1000, "reasoning_tokens": 900}     | 0.008   |
      | An older run has the older price | o3                | 2025-05-01 | {"input_tokens": 0, "output_tokens": 1000}                              | 0.04    |
      | Writing to a cache costs more    | claude-sonnet-4-5 | 2025-11-01 | {"input_tokens": 0, "cache_creation_input_tokens": 100000}              | 0.375   |
      | A long request is in a dear tier | gemini-2.5-pro    | 2025-11-01 | {"input_tokens": 300000}                                                | 0.75    |
      | An unknown model has no cost     | our-own           | 2025-01-01 | {"input_tokens": 100}                                                   | unknown |
      | Nor has a model on another host  | ollama:gpt-oss    | 2025-11-01 | {"input_tokens": 100}                                                   | unknown |
      | Nor have counts that cannot be   | gpt-4o            | 2025-01-01 | {"input_tokens": 100, "cached_tokens": 200}                             | unknown |

  Scenario: Each call is priced by its own size, and a correction costs nothing
    Given "p" has these model calls:
      | model          | day        | usage                    |
      | gemini-2.5-pro | 2025-11-01 | {"input_tokens": 150000} |
      | gemini-2.5-pro | 2025-11-01 | {"input_tokens": 150000} |
    When the last reply of "p" is corrected to "Done"
    Then the cost of "p" is 0.375
    And the costs by model are "gemini-2.5-pro 0.375"

  Scenario Outline: A part of the cost is never given as the whole
    Given "p" has these model calls:
      | model   | day        | usage                    |
      | gpt-4o  | 2025-01-01 | {"input_tokens": 100000} |
      | <model> | 2025-01-01 | <usage>                  |
    Then the cost of "p" is unknown
    And the costs by model are "<by model>"

    Examples:
      | model   | usage               | by model                     |
      | our-own | {"input_tokens": 1} | gpt-4o 0.25, our-own unknown |
      | gpt-4o  | null                | gpt-4o unknown               |

  @sqlite
  Scenario Outline: The known part is marked as a part by <command>
    Given "p" has these model calls:
      | model   | day        | usage                    |
      | gpt-4o  | 2025-01-01 | {"input_tokens": 100000} |
      | our-own | 2025-01-01 | {"input_tokens": 1}      |
    When I type: cleveragents <command>
    Then its output has "$0.2500+"
    And the command succeeds, noting "The cost of 1 model call is unknown"
    When I type: cleveragents <command> --json
    Then its output has ""cost":null,"known_cost":0.25,"unpriced_calls":1"

    Examples:
      | command        |
      | stats --by day |
      | plans          |

  @memory
  Scenario: A client's own reply keeps its cache writes
    Given "p" has an Anthropic reply from "claude-haiku-4-5" that wrote 100000 tokens to the cache for an hour
    Then the cost of "p" is 0.2

  @frameworks @memory
  Scenario Outline: The <framework> recorder keeps what was read from the cache and written to it
    Given <framework> records "p", in which "claude-haiku-4-5" is sent 100000 tokens, 20000 from its cache and 40000 into it
    Then the cost of "p" is 0.092

    Examples:
      | framework     |
      | LangChain     |
      | Pydantic AI   |
      | OpenAI Agents |

  @sqlite
  Scenario: The commands show it
    Given "p" has these model calls:
      | model  | day        | usage                                          |
      | gpt-4o | 2025-01-01 | {"input_tokens": 100000, "output_tokens": 100} |
    When I type: cleveragents plans
    Then the command prints:
      """
      STARTED (UTC)      TOOK  FAILED  TOKENS     COST  DECISIONS  PLAN
      2025-01-01 12:00  2.0 s       0    100k  $0.2510          1  p
      """
    When I type: cleveragents stats --by model
    Then the command prints:
      """
      MODEL   COUNT  FAILED  MEDIAN    P95    IN  OUT     COST
      gpt-4o      1       0   2.0 s  2.0 s  100k  100  $0.2510
      """
    When I type: cleveragents tree p
    Then its output has "In all: 100,000 tokens in, 100 out; models took 2.0 s; $0.2510."
    When I type: cleveragents show p:0
    Then its output has "cost         $0.2510"
