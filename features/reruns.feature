Feature: Correct one decision and redo only what depended on it
  The shop picks a vendor, sends an unrelated email that cannot be taken back, gets a quote and places the order.

  Background:
    Given a shop that fulfils orders in steps

  Scenario: A first run records each step, linked only by what it was passed
    When I call `shop.fulfil(svc)`
    Then the shop has just called "pick, email, quote, order"
    And `result` is `"Acme at 4.0"`
    And `[each.metadata["step"] for each in svc.list_decisions(plan)]` is `["vendor", "welcome", "quote", "order"]`
    And `[each.metadata["step"] for each in svc.get_impact(step("vendor").decision_id)]` is `["quote", "order"]`
    And `svc.get_impact(step("welcome").decision_id) + svc.get_basis(step("welcome").decision_id)` lists nothing
    And `step("vendor").question, step("vendor").chosen_option, step("vendor").alternatives_considered` is `"Which vendor?", "Acme", ["Globex"]`
    And `step("vendor").rationale, step("vendor").confidence_score` is `"Listed first", 0.75`
    And `step("welcome").is_irreversible, step("quote").is_irreversible, step("quote").outcome.success` is `True, False, True`

  Scenario: A second run calls nothing and records nothing
    Given the order has been fulfilled
    And I keep `svc.get_head(plan)` as "head"
    When I close the service and open a new one
    Then `shop.fulfil(svc), svc.get_head(plan)` is `"Acme at 4.0", head`
    And the shop has just called nothing

  Scenario: After a correction only the dependent steps run again
    Given the order has been fulfilled
    When another service calls `svc.correct_decision(step("vendor").decision_id, "Globex", "Out of stock")`
    Then `shop.fulfil(svc)` is `"Globex at 6.0"`
    And the shop has just called "quote, order"
    When I call `svc.correct_decision(result.decision_id, "Initech", "Too dear")`
    Then `shop.fulfil(svc), len(svc.list_active(plan))` is `"Initech at 7.0", 4`
    And the shop has just called "quote, order"
    And the plan's history verifies

  Scenario: Changed arguments run the step again, and the new decision supersedes the old
    Given the order has been fulfilled
    And I keep `step("vendor").decision_id` as "old"
    Then `shop.fulfil(svc, catalogue=["Hooli"])` is `"Hooli at 5.0"`
    And the shop has just called "pick, quote, order"
    And `get(old).superseded_by, len(svc.list_active(plan))` is `step("vendor").decision_id, 4`

  Scenario: A correction does not outlive the arguments of the step that it corrects
    Given the order has been fulfilled
    When I call `svc.correct_decision(step("vendor").decision_id, "Globex", "Out of stock")`
    Then `shop.fulfil(svc, catalogue=["Hooli"])` is `"Hooli at 5.0"`

  Scenario: A step that is reused after its input ran again still follows later corrections
    Given the order has been fulfilled
    When I call `shop.fulfil(svc, catalogue=["Acme", "Hooli"])`
    And I call `svc.correct_decision(step("vendor").decision_id, "Hooli", "Out of stock")`
    Then `shop.fulfil(svc, catalogue=["Acme", "Hooli"]), len(svc.list_active(plan))` is `"Hooli at 5.0", 4`

  Scenario Outline: A correction made during a run stops what rests on it, in <mode> mode
    Given the order has been fulfilled
    And I keep `svc.run(plan)` as "run"
    And I keep `run.decide("vendor", "Which vendor?", shop.pick, ["Acme", "Hooli"])` as "vendor"
    And I keep `run.act("quote", shop.quote, vendor)` as "quote"
    When another service calls `svc.correct_decision(vendor.decision.decision_id, "Hooli", "Out of stock", mode="<mode>")`
    Then `quote.reused` is `True`
    And `run.act("tell", shop.email, vendor, irreversible=True)` is refused with a BusinessRuleViolation naming "corrected"
    And `run.act("pay", shop.email, quote, irreversible=True)` is refused with a BusinessRuleViolation naming "corrected"
    When I call `run.act("apart", int)`
    Then `shop.fulfil(svc, catalogue=["Acme", "Hooli"])` is `"Hooli at 5.0"`

    Examples:
      | mode   |
      | revert |
      | append |

  Scenario: A redactor cannot make an irreversible step repeat
    Given a service set up with `redact=str.upper`
    When I call `[svc.run(plan).act("welcome", shop.email, "ada", irreversible=True) for _ in range(3)]`
    Then the shop has just called "email"
    And `result[0].decision.is_irreversible, record(metadata={"k": {"step": 1}}).metadata` is `True, {"K": {"STEP": 1}}`

  @memory
  Scenario: A result that its annotation would cut short is refused
    Then a step annotated with a base model keeps a plain subclass, and refuses one with a field of its own

  @memory
  Scenario: A model is not turned into a dict because its annotation cannot be read
    Given a step's function is annotated with "OnlyImportedForTypeChecking"
    Then as a step it may return a dict
    But as a step that returns a model it is refused, saying "name 'OnlyImportedForTypeChecking' is not defined"

  Scenario: A failure is recorded and raised, and the next run resumes there
    Given I call `shop.broken.add("quote")`
    Then the next run raises a ConnectionError
    And the shop has just called "pick, email, quote"
    And `step("quote").outcome.success, "quote is down" in step("quote").outcome.error` is `False, True`
    When I call `shop.broken.clear()`
    Then `shop.fulfil(svc), len(svc.get_superseded(plan))` is `"Acme at 4.0", 1`
    And the shop has just called "quote, order"

  Scenario: An action's decision is committed before its function is called
    Given another service calls `svc`
    When I keep `svc.run(plan).act("look", lambda: [each.outcome for each in result.list_decisions(plan)])` as "look"
    Then `look.value, look.decision` is `[None], step("look")`

  Scenario: A value is the same on a first run and on a reuse
    Given I keep `lambda: {"pair": (1, 2.0), "id": uuid.UUID(int=1), "point": Point(1, 2), "big": 10**30}` as "make"
    When I call `svc.run(plan).act("make", make).value`
    Then `svc.run(plan).act("make", make).value` is `result`
    When I call `svc.run(plan).act("make", make).value["pair"].append(3)`
    Then `svc.run(plan).act("make", make).value["pair"]` is `[1, 2.0]`

  Scenario: Arguments are equal only if they are the same data
    Then `[svc.run(plan).act("show", repr, each).value for each in (1, True, 1.0, "1")]` is `["1", "True", "1.0", "'1'"]`

  Scenario: The order of a dict's keys does not make equal arguments differ
    Given I call `svc.run(plan).act("welcome", shop.email, {"a": 1, "b": 2}, irreversible=True)`
    When I call `svc.run(plan).act("welcome", shop.email, {"b": 2, "a": 1}, irreversible=True)`
    Then the shop has just called "email"

  Scenario: A plain string is a choice, and steps can be passed by keyword
    Given I keep `svc.run(plan)` as "run"
    When I call `run.act("quote", shop.quote, vendor=run.decide("vendor", "Which?", lambda: "Acme"))`
    Then `result.value.vendor, result.decision.depends_on` is `"Acme", [step("vendor").decision_id]`

  Scenario: Bad steps are refused before the function is called
    Given I keep `svc.run(plan)` as "run"
    And I call `run.act("used", int)`
    Then each of these calls is refused and changes nothing:
      | call                                           | error             | naming   |
      | run.act("used", shop.email, "ada")             | CleverAgentsError | used     |
      | run.decide("used", "Which?", shop.pick, ["A"]) | CleverAgentsError | used     |
      | run.act("a", shop.email, object())             | ValidationError   |          |
      | run.act("b", shop.email, [math.nan])           | ValidationError   |          |
      | run.act("c", shop.email, circular())           | ValidationError   |          |
      | run.decide("d", "Which?", shop.pick, [b"A"])   | ValidationError   |          |
      | run.decide("e", " ", shop.pick, ["A"])         | ValidationError   | question |
      | run.act(" ", shop.email, "ada")                | ValidationError   | key      |
      | run.act("f", "not a function")                 | ValidationError   |          |
      | svc.run(plan, repeat=[["used"]])               | ValidationError   | repeat   |
    And the shop has just called nothing

  Scenario Outline: An irreversible step does not run again unasked after <event>
    Given the order has been fulfilled
    When I call `<call>`
    Then the next run with `customer="<customer>"` raises a RepeatedEffectError
    And the shop has just called nothing
    When I call `shop.fulfil(svc, customer="<customer>", repeat={"welcome"}), shop.fulfil(svc, customer="<customer>")`
    Then the shop has just called "email"

    Examples:
      | event             | customer | call                                                                         |
      | changed arguments | bob      | None                                                                         |
      | being superseded  | ada      | svc.mark_superseded(step("welcome").decision_id, step("vendor").decision_id) |

  Scenario: An irreversible step does not run again unasked after a correction of what it rests on
    Given I keep `lambda run: run.act("welcome", shop.email, run.decide("who", "Who?", lambda: "ada"), irreversible=True)` as "greet"
    When I call `greet(svc.run(plan)), svc.correct_decision(step("who").decision_id, "bob", "Wrong customer")`
    Then `greet(svc.run(plan))` is refused with a RepeatedEffectError naming "welcome"
    And `greet(svc.run(plan, repeat={"other"}))` is refused with a RepeatedEffectError naming "repeat"
    And the shop has just called "email"

  Scenario: An irreversible step does not run again unasked after a failure
    Given I call `shop.broken.add("email")`
    Then the next run raises a ConnectionError
    And the next run raises a RepeatedEffectError
    And the shop has just called "pick, email"

  Scenario: Leave to repeat a step does not repeat one that stands
    Given the order has been fulfilled
    When I call `shop.fulfil(svc, repeat={"welcome"})`
    Then the shop has just called nothing

  Scenario: An irreversible step does not run in a block that could undo its record
    When I enter a transaction block
    Then `svc.run(plan).act("welcome", shop.email, "ada", irreversible=True)` is refused with a CleverAgentsError naming "transaction"
    And the shop has just called nothing

  @persistent
  Scenario Outline: A worker killed <moment> is resumed without a second email
    When a worker process fulfils the order and is killed "<moment>"
    Then `shop.try_to_fulfil(svc, plan)` is `"<next run>"`
    And the shop has just called "<calls in all>"
    And the plan's history verifies

    Examples:
      | moment         | next run    | calls in all                     |
      | before email   | Acme at 4.0 | pick, email, quote, order        |
      | entering email | refused     | pick                             |
      | leaving email  | refused     | pick, email                      |
      | after email    | Acme at 4.0 | pick, email, quote, order        |
      | leaving quote  | Acme at 4.0 | pick, email, quote, quote, order |

  @persistent
  Scenario: Two worker processes that race send each email once
    When two worker processes race to fulfil each of 25 orders
    Then each order has had exactly one email, and can be finished

  Scenario: Threads that race send each email once
    When four threads race to fulfil each of 15 orders
    Then each order has had exactly one email, and can be finished

  Scenario: After any correction in any graph, exactly the dependent steps run again
    Then random graphs of steps redo exactly what depends on each correction, and end as a fresh run would
