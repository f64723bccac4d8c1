Feature: Searching for precedents
  The same words find the same decisions on every back end.

  Scenario: Question, choice, alternatives and rationale are searched, and outcomes come attached
    Given I record "a" with `question="Which vendor?", chosen_option="Acme", alternatives_considered=["Globex", "Initech"], rationale="Cheapest offer", context="hidden"`
    And I record the decisions "b"
    And I call `svc.record_outcome(a, success=False, error="late")`
    Then `[svc.search_decisions(word) for word in ("vendor", "acme", "globex", "initech", "cheapest")]` is `[[get(a)]] * 5`
    And `svc.search_decisions("hidden") + svc.search_decisions("zebra")` lists nothing

  Scenario Outline: A decision is found whichever optional field it has
    Given <count> decisions on "Which vendor?" with only the optional field <field> set to <value>
    Then a search for "vendor" finds <count> decisions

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
      | count | body                                     |
      | 1     | ["response", "Which vendor?"             |
      | 40    | ["response", "Which vendor?"             |
      | 1     | ["response", "Which vendor?", 7]         |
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
    Then these queries find the decision with this text, and no other:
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

  Scenario: Composed and decomposed accents are the same word
    Given I record "a" with `question="cafe\u0301"`
    Then `svc.search_decisions("caf\u00e9") + svc.search_decisions("cafe\u0301")` lists "a, a"

  Scenario: The best match comes first, wherever it stands in the plan
    Given these named decisions:
      | name  | question                                                                      |
      | weak  | Should the long report on last year mention the vendor, a refund or anything? |
      | best  | Vendor refund?                                                                |
      | weak2 | Does the vendor of the many other things that we bought last year owe refund? |
    Then `svc.search_decisions("vendor refund", limit=1)` lists "best"
    And `len(svc.search_decisions("refund vendor"))` is `3`

  Scenario: Filters apply before the limit
    Given I record "first" with `question="Vendor of the first of many things?", plan_id="other"`
    And I record "tool" with `question="Vendor of the second of many things?", decision_type="tool_invocation"`
    And I call `[record(question="Vendor?") for _ in range(25)]`
    Then `svc.search_decisions("vendor", plan_id="other", limit=1)` lists "first"
    And `svc.search_decisions("vendor", decision_type="TOOL_invocation", limit=1)` lists "tool"
    And `len(svc.search_decisions("vendor")), len(svc.search_decisions("vendor", limit=100))` is `20, 27`
    When I call `[svc.mark_superseded(each.decision_id, tool) for each in result]`
    Then `{each.decision_id for each in svc.search_decisions("vendor", limit=2)}` is `{first, tool}`
    And `len(svc.search_decisions("vendor", include_superseded=True, limit=100))` is `27`

  Scenario: Search sees every committed decision and no erased one
    Given I record "a" with `question="Vendor?"`
    And I record "b" with `question="Vendor?", plan_id="other"`
    And I call `svc.search_decisions("vendor")`
    When another service calls `svc.delete_decision(a), svc.delete_plan("other"), record(question="Vendor?"), record(question="New?", plan_id="other")`
    Then `svc.search_decisions("vendor", include_superseded=True)` is `[result[2]]`
    And `svc.search_decisions("new")` is `[result[3]]`

  Scenario: A decision that was searched inside a failed block leaves no trace
    When I enter a transaction block
    And I call `record(question="Zebra?"), svc.search_decisions("zebra")`
    And the transaction block raises an error
    And I record "a" with `question="Giraffe?"`
    Then `svc.search_decisions("zebra") + svc.search_decisions("giraffe")` lists "a"

  Scenario: A huge decision or an endless word does not break search
    Given I record "a" with `question="Zebra?", rationale=" ".join(f"word{n}" for n in range(150_000))`
    And I record "b" with `question="Giraffe?", rationale="x" * 10_000`
    Then `svc.search_decisions("zebra") + svc.search_decisions("word7") + svc.search_decisions("giraffe")` lists "a, a, b"

  Scenario: Any text is a safe query
    Given I record "a" with `question="Vendor AND order NOT near?"`
    Then `[svc.search_decisions(each) for each in ('"vendor', "vendor*", "(vendor", "-vendor", "vendor:", "^vendor", "vendor\x00", "NOT", "vendor AND", "NEAR(", "vendor & !order", "vendor'\\")]` is `[[get(a)]] * 12`
    And `[svc.search_decisions(each) for each in ("", " ", "*", "%", "'; --", "\ud800", "x" * 100_000, " ".join(map(str, range(20_000))))]` is `[[]] * 8`
    And each of these calls is refused and changes nothing:
      | call                                             | error           | naming        |
      | svc.search_decisions(None)                       | ValidationError | text          |
      | svc.search_decisions("a", limit=-1)              | ValidationError | limit         |
      | svc.search_decisions("a", decision_type="guess") | ValidationError | decision_type |

  @persistent
  Scenario: Random text matches as it does in memory
    Then random queries over random decisions find what they find in memory
