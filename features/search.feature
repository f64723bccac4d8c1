Feature: Searching for precedents
  The same words find the same decisions on every back end.

  Scenario: Question, choice, alternatives and rationale are searched, and outcomes come attached
    Given I record "a" with:
      | field                   | value                 |
      | question                | Which vendor?         |
      | chosen_option           | Acme                  |
      | alternatives_considered | ["Globex", "Initech"] |
      | rationale               | Cheapest offer        |
      | context                 | hidden                |
    And I record "b"
    When I record an outcome for "a" with success false and error "late"
    Then each of these searches finds "a":
      | query    |
      | vendor   |
      | acme     |
      | globex   |
      | initech  |
      | cheapest |
    And what a search for "vendor" finds has outcome.success false and outcome.error "late"
    And a search for "hidden" finds nothing
    And a search for "zebra" finds nothing

  Scenario Outline: A decision is found whichever optional field it has
    Given <count> decisions on "Which vendor?" with only the optional field <field> set to <value>
    Then a search for "vendor" with limit 1000 finds <count> decisions

    Examples: A few are scanned, and more are indexed
      | count | field             | value      |
      | 1     | actor             | "buyer"    |
      | 40    | actor             | "buyer"    |
      | 40    | confidence_score  | 0.5        |
      | 40    | actor_reasoning   | "It is so" |
      | 40    | correction_reason | "Too dear" |

  @persistent
  Scenario Outline: A damaged decision is named, and never passed over
    Given <count> decisions on "Which vendor?" with only the optional field actor set to "buyer"
    When the first one's stored body is overwritten with <body>
    Then a search for "vendor" fails, naming that decision as damaged

    Examples:
      | count | body                                      |
      | 1     | ["response", "Which vendor?"              |
      | 40    | ["response", "Which vendor?"              |
      | 1     | ["response", "Which vendor?", 7]          |
      | 1     | ["response", "Which vendor?", "A", "", 7] |

  @runs
  Scenario: Real conversations are searched as a plain scan would search them
    When I record every 8th real run through a Conversation with the actor "agent"
    Then searches for 40 of their words, common and rare, find just what a plain scan finds

  @runs @soak
  Scenario: So are all of them
    When I record every real run through a Conversation with the actor "agent"
    Then searches for 400 of their words, common and rare, find just what a plain scan finds

  Scenario: Letter case, accents and scripts match alike
    When I record a decision with each of these texts:
      | text                          | queries                         |
      | Le Café était fermé           | café, CAFE, ferme, était        |
      | plain resume                  | résumé, RESUME                  |
      | Große Straße in Zürich        | straße, STRASSE, zurich, ZÜRICH |
      | Việt Nam                      | viet, VIỆT                      |
      | İstanbul limanı               | istanbul, İSTANBUL              |
      | Выбрать поставщика            | ВЫБРАТЬ, поставщика             |
      | Ο δρόμος                      | ΔΡΟΜΟΣ, δρομος                  |
      | בחירת ספק                     | ספק                             |
      | اختيار المورد                 | المورد                          |
      | विक्रेता चुनें                     | विक्रेता                          |
      | 我们选择了供应商              | 供应商, 选择, 们                |
      | 東京でホテルを予約する        | ホテル, 予約, 東京              |
      | 공급업체 선택                 | 공급업체, 선택                  |
      | เลือกผู้ขายที่ดี                    | ผู้ขาย                            |
      | call read_file on src/main.py | read_file, main.py, src         |
      | order 4711 to bob@example.org | 4711, bob@example.org, bob      |
      | the well-known way            | well-known, known, the          |
      | ＦＵＬＬ width                | full                            |
    Then each query finds the decision with the text beside it, and no other

  Scenario: Composed and decomposed accents are the same word
    When I record "a" with question "cafe\u0301"
    Then a search for "caf\u00e9" finds "a"
    And a search for "cafe\u0301" finds "a"

  Scenario: The best match comes first, wherever it stands in the plan
    Given these named decisions:
      | name  | question                                                                      |
      | weak  | Should the long report on last year mention the vendor, a refund or anything? |
      | best  | Vendor refund?                                                                |
      | weak2 | Does the vendor of the many other things that we bought last year owe refund? |
    Then a search for "vendor refund" with limit 1 finds "best"
    And a search for "refund vendor" finds 3 decisions

  Scenario: Filters apply before the limit
    Given I record "first" with question "Vendor of the first of many things?" and plan_id "other"
    And I record "tool" with question "Vendor of the second of many things?" and decision_type "tool_invocation"
    When I record 25 decisions with question "Vendor?"
    Then a search for "vendor" with plan_id "other" and limit 1 finds "first"
    And a search for "vendor" with decision_type "TOOL_invocation" and limit 1 finds "tool"
    And a search for "vendor" finds 20 decisions
    And a search for "vendor" with limit 100 finds 27 decisions
    When I supersede all of those decisions with "tool"
    Then a search for "vendor" with limit 2 finds "first, tool" in either order
    And a search for "vendor" with include_superseded true and limit 100 finds 27 decisions

  Scenario: Search sees every committed decision and no erased one
    Given I record "a" with question "Vendor?"
    And I record "b" with question "Vendor?" and plan_id "other"
    And I ask for a search for "vendor"
    When I have another service delete "a"
    And I have another service delete the plan "other"
    And I have another service record "c" with question "Vendor?"
    And I have another service record "d" with question "New?" and plan_id "other"
    Then a search for "vendor" with include_superseded true finds "c"
    And a search for "new" finds "d"
    And "c" has question "Vendor?" and plan_id "plan"
    And "d" has question "New?" and plan_id "other"

  Scenario: A decision that was searched inside a failed block leaves no trace
    When I enter a transaction block
    And I record a decision with question "Zebra?"
    And I ask for a search for "zebra"
    And the transaction block raises an error
    And I record "a" with question "Giraffe?"
    Then a search for "zebra" finds nothing
    And a search for "giraffe" finds "a"

  Scenario: A huge decision or an endless word does not break search
    Given "endless word" stands for "x" repeated 10000 times
    When I record "a" with question "Zebra?" and rationale <the words word0 to word149999>
    And I record "b" with question "Giraffe?" and rationale <endless word>
    Then a search for "zebra" finds "a"
    And a search for "word7" finds "a"
    And a search for "giraffe" finds "b"

  Scenario: Any text is a safe query
    Given "endless word" stands for "x" repeated 100000 times
    When I record "a" with question "Vendor AND order NOT near?"
    Then each of these searches finds "a":
      | query           |
      | "\"vendor"      |
      | vendor*         |
      | (vendor         |
      | -vendor         |
      | vendor:         |
      | ^vendor         |
      | "vendor\u0000"  |
      | NOT             |
      | vendor AND      |
      | NEAR(           |
      | vendor & !order |
      | "vendor'\\"     |
    And each of these searches finds nothing:
      | query                             |
      | ""                                |
      | " "                               |
      | *                                 |
      | %                                 |
      | '; --                             |
      | <a lone surrogate>                |
      | <endless word>                    |
      | <the numbers 0 to 19999 as words> |

  Scenario: Senseless arguments to a search are refused
    Given I record "a"
    Then each of these attempts is refused and changes nothing:
      | attempt                                             | error           | naming        |
      | ask for a search for null                           | ValidationError | text          |
      | ask for a search for "a" with limit -1              | ValidationError | limit         |
      | ask for a search for "a" with decision_type "guess" | ValidationError | decision_type |

  @persistent
  Scenario: Random text matches as it does in memory
    When I record 100 random texts here and in memory, and after each one search both
    Then each text was found by its own words
    And both stores found the same for each text, its upper case, its first two characters and a random query

  @postgres
  Scenario: A word that thousands of decisions have is found in the newest of them
    Given 5000 decisions on "Which vendor?" in two plans, made from microseconds to decades apart
    Then searches with a limit of 2000 find the newest that a plain scan finds
    And whatever moment a search goes back to, the index passes over nothing later
    When all but every 10th of the newest 3000 are superseded
    Then searches with a limit of 2000 find the newest that a plain scan finds

  @postgres
  Scenario: Indexing passes over a plan that is being erased, and no writer is in its way
    Given 40 decisions on "Which vendor?" in each of the plans "a, b, c"
    When a block has deleted a decision of "a" and recorded one in "b", and another service searches
    Then only the plan "a" waits to be indexed, beside what the block recorded
    And a search for "vendor" with limit 1000 finds 119 decisions

  @postgres
  Scenario: A search in one plan indexes no other
    Given 40 decisions on "Which vendor?" in each of the plans "a, b"
    Then a search for "vendor" with plan_id "b" and limit 1000 finds 40 decisions
    And only the plan "a" waits to be indexed

  @postgres
  Scenario: One search indexes more plans than it can lock at once
    Given 600 plans, each with one decision on "Which vendor?"
    Then a search for "vendor" with limit 1000 finds 600 decisions
    And no plan waits to be indexed

  @postgres
  Scenario: A server that refuses to index is reported
    Given 40 decisions on "Which vendor?" in each of the plans "a"
    When the server refuses rows for the index
    Then a search for "vendor" fails with the server's reason
