Feature: Snapshots and contexts
  What the agent saw comes back exactly, or is refused. It is never changed silently.

  Scenario: Any JSON data comes back equal, under the hash of its compact form
    Then each of these contexts comes back exactly, under the hash of its compact JSON:
      | context                                                      |
      | "plain text"                                                 |
      | '["text that looks like JSON"]'                              |
      | ""                                                           |
      | []                                                           |
      | {}                                                           |
      | 0                                                            |
      | False                                                        |
      | [1, 1.0, True, None, -0.0, 0.1 + 0.2]                        |
      | [1.0, True, 1, None, 0.0, 0.1 + 0.2]                         |
      | [1e16, 1e22, 1e-5, 1.5e-7, 5e-324, 1.7976931348623157e308]   |
      | {"z": 1, "a": {"y": 2, "b": 3}, "": 4}                       |
      | {"a": {"b": 3, "y": 2}, "z": 1, "": 4}                       |
      | [2**53 + 1, 2**63, 2**64, -2**63 - 1, 10**400]               |
      | ["null", "NaN", None, "18446744073709551616"]                |
      | "".join(map(chr, range(256)))                                |
      | {"\x00": "é e\u0301 中文 עברית हिन्दी 🙂 \u2028\ufeff\uffff"} |
      | nested(200)                                                  |

  Scenario: Random JSON data comes back exactly, as a context, as metadata and as a result
    Then random JSON data survives as a context, as metadata and as an outcome's result

  Scenario: Models, dataclasses, tuples, datetimes and UUIDs are stored in their JSON form
    When I record "a" with `context=[Quote(vendor="Acme", price=2), Point(1, (2, 3)), uuid.UUID(int=1)]`
    And I record "b" with `context={"at": datetime.datetime(2024, 5, 6, 7, 8, 9, 10, datetime.UTC), "on": datetime.date(2024, 5, 6)}`
    Then `svc.get_context(a)` is `[{"vendor": "Acme", "price": 2.0}, {"x": 1, "y": [2, 3]}, str(uuid.UUID(int=1))]`
    And `svc.get_snapshot(a).hot_context_hash` is `sha256(svc.get_context(a))`
    And `datetime.datetime.fromisoformat(svc.get_context(b)["at"])` is `datetime.datetime(2024, 5, 6, 7, 8, 9, 10, datetime.UTC)`
    And `svc.get_context(b)["on"]` is `"2024-05-06"`

  Scenario: What JSON cannot hold is refused, with its place
    Given I record "a" with `context={"messages": [{"content": None}]}`
    Then each of these calls is refused and changes nothing:
      | call                                                        | error           | naming                            |
      | record(context={"messages": [{"content": b"png"}]})         | ValidationError | context["messages"][0]["content"] |
      | record(context={"messages": [{"content": math.nan}]})       | ValidationError | context["messages"][0]["content"] |
      | record(context=[0, math.inf])                               | ValidationError | context[1]                        |
      | record(context=(0, -math.inf))                              | ValidationError | context[1]                        |
      | record(context=[10**30, math.nan])                          | ValidationError | context[1]                        |
      | record(context=math.nan)                                    | ValidationError | context                           |
      | record(context={"q": Quote(vendor="Acme", price=math.nan)}) | ValidationError | price                             |
      | record(context=[Box(held={1: "a", "1": "b"})])              | ValidationError | context[0]                        |
      | record(context=[Box(held={1: math.nan})])                   | ValidationError | context[0]                        |
      | record(context={"p": Point(math.nan, 0)})                   | ValidationError | context["p"]                      |
      | record(context={"p": Point(b"x", 0)})                       | ValidationError | context["p"]                      |
      | record(context={"text": "\ud83d"})                          | ValidationError | context["text"]                   |
      | record(context={"\ud83d": 1})                               | ValidationError | context                           |
      | record(context={"k": {1: "a", "1": "b"}})                   | ValidationError | context["k"]                      |
      | record(context={"k": {None: "a"}})                          | ValidationError | context["k"]                      |
      | record(context={"k": {1, 2}})                               | ValidationError | context["k"]                      |
      | record(context={"k": object()})                             | ValidationError | context["k"]                      |
      | record(context={"k": iter([1])})                            | ValidationError | context["k"]                      |
      | record(context=circular())                                  | ValidationError | context                           |
      | record(metadata={"k": circular()})                          | ValidationError | metadata                          |

  Scenario: An integer too long for Python to print is kept or refused, never mangled
    Then the context `[10**5000]` comes back equal or is refused

  Scenario: A message changed in place is recorded as it was each time
    Given I keep `[{"content": "x" * 5000, "n": 1}]` as "messages"
    When I record "a" with `context=messages`
    And I record "b" with `context=messages[0].update(n=True) or messages`
    And I record "c" with `context=messages[0].update(n=1.0) or messages`
    Then `[svc.get_context(each)[0]["n"] for each in (a, b, c)]` is `[1, True, 1.0]`

  Scenario: An object's attributes are recorded as they are, in whatever order they were set
    When a long conversation holds an object's attributes, set in an unusual order, as {"to": "Bob", "sender": "Ann"}
    And the two attributes swap their values
    Then the conversation is recorded with the attributes {"to": "Ann", "sender": "Bob"}

  Scenario: NaN among an object's attributes is refused
    Then recording the attributes of an object whose "score" is NaN is refused, naming context["score"]

  @memory
  Scenario Outline: A small value that would be written out vastly larger is refused
    Then a context of <shape> is refused as over the limit of 67,108,864 bytes

    Examples:
      | shape                                       |
      | lists that double 100 times                 |
      | a date beside lists that double 100 times   |
      | dataclasses that double 100 times           |
      | one dict with a 1 MB key, 40,000 times      |
      | one integer of 4,000 digits, 100,000 times  |

  Scenario: No change to an old message of a long conversation goes unseen
    Given a service set up with `max_context_bytes=30_000`
    Then after each of these changes to a long conversation `m`, it is recorded or refused as by a new service:
      | change                                        |
      | m[1]["n"] = True                              |
      | m[1]["calls"][0]["arguments"][0] = -0.0       |
      | m[1]["calls"][0]["arguments"][1][1].append(0) |
      | m[0]["a"] = math.nan                          |
      | m[0]["a"] = m[0].pop("a")                     |
      | m[0]["c"] = m[0].pop("b")                     |
      | m[1]["right"].append(m[1]["left"].pop(0))     |
      | m[1] = {**m[1], "n": 1.0}                     |
      | m[1], m[2] = m[2], m[1]                       |
      | m[1]["left"].append(m)                        |
      | m.append({"content": [b"png"]})               |
      | m.append("x" * 10_000)                        |
      | m.append(nested(199))                         |
      | m.append(nested(200))                         |

  @memory
  Scenario: Nor does a random change
    Then a long conversation that grows and is changed in place at random is recorded as a new service records it

  @memory
  Scenario: A secret that the redactor learns of late is hidden in the older messages too
    Given I keep `["nothing"]` as "secrets"
    And a service set up with `redact=lambda text: text.replace(secrets[0], "***")`
    And I keep `["hunter2", noise(20_000)]` as "messages"
    When I call `[record(context=messages.append("more") or messages) for _ in range(3)], secrets.insert(0, "hunter2")`
    And I record "a" with `context=messages`
    Then `svc.get_context(a)[0]` is `"***"`

  Scenario: A snapshot given beside a context keeps its other fields
    When I record "a" with `context="seen", context_snapshot=ContextSnapshot("", "s3://ref", ["db"], "state")`
    And I record "b" with `context="seen", context_snapshot=svc.get_snapshot(a)`
    Then `svc.get_snapshot(a)` is `ContextSnapshot(sha256("seen"), "s3://ref", ["db"], "state")`
    And `get(b).context_snapshot, svc.get_context(b)` is `svc.get_snapshot(a), "seen"`
    And `svc.get_snapshot(a).relevant_resources == ["db"]` holds
    And `record(context="other", context_snapshot=svc.get_snapshot(a))` is refused with a ValidationError naming "hash"

  Scenario: A snapshot alone is kept as given
    Given I keep `[ContextSnapshot(), ContextSnapshot(hot_context_hash="md5:Ab\x00", hot_context_ref="r"), ContextSnapshot(hot_context_hash="sha256:" + "AB" * 32), ContextSnapshot(hot_context_hash="".join(uuid.uuid4().hex for _ in range(400)))]` as "given"
    When I keep `[record(context_snapshot=each).decision_id for each in given]` as "ids"
    Then `[svc.get_snapshot(each) for each in ids]` is `given`
    And `[svc.get_context(each) for each in ids]` is `[None] * 4`
    And `[svc.snapshots.get_by_hash(each.hot_context_hash) for each in given[1:]]` is `[[each] for each in ids[1:]]`

  Scenario: Knowing a context's hash does not give another decision its content
    Given I record "a" with `context="seen"`
    When I record "b" with `context_snapshot=svc.get_snapshot(a)`
    Then `svc.get_context(b)` is `None`

  Scenario: Without either, equal situations share a hash
    Given I record the decisions "a, b"
    And I record "elsewhere" with `plan_id="other", rationale="different"`
    And I record "asked" with `question="Why?"`
    And I record "offered" with `alternatives_considered=["x"]`
    And I record "placed" with `parent_decision_id=a`
    Then `set(svc.snapshots.get_by_hash(svc.get_snapshot(a).hot_context_hash))` is `{a, b, elsewhere}`
    And `len({each.hot_context_hash for each in svc.get_snapshots_for_plan(plan).values()})` is `4`
    And `list(svc.get_snapshots_for_plan(plan))` lists "a, b, asked, offered, placed"
    And `svc.get_context(a), svc.get_snapshot(a).hot_context_hash[:7]` is `None, "sha256:"`

  Scenario: A hash finds its decisions across plans and restarts
    Given I record "a" with `context=["seen"]`
    And I record "b" with `context=["seen"], plan_id="other"`
    And I record "c" with `context=["seen"]`
    When I close the service and open a new one
    And I call `svc.delete_decision(a)`
    Then `set(svc.snapshots.get_by_hash(sha256(["seen"])))` is `{b, c}`
    And `svc.snapshots.get_by_hash(sha256(["seen"])[:-1] + "x") + svc.snapshots.get_by_hash(sha256("unseen"))` lists nothing

  Scenario: Storing a snapshot replaces the old one and its context
    Given I record "a" with `context=["seen"]`
    And I record "b" with `context=["seen", "more"]`
    When I call `svc.snapshots.store(a, ContextSnapshot(hot_context_hash="new"))`
    Then `svc.get_snapshot(a), get(a).context_snapshot` is `(ContextSnapshot(hot_context_hash="new"),) * 2`
    And `svc.get_context(a), svc.get_context(b)` is `None, ["seen", "more"]`
    And `svc.snapshots.get_by_hash(sha256(["seen"])), svc.snapshots.get_by_hash("new")` is `[], [a]`
    And `svc.snapshots.store(unknown, ContextSnapshot())` is refused with a DecisionNotFoundError
    And `svc.snapshots.store(a, "new")` is refused with a ValidationError naming "snapshot"
    And the plan's history verifies

  Scenario: Removing a snapshot erases the context and keeps the decision
    Given I record "a" with `context=["seen"]`
    And I record "b" with `context=["seen"]`
    When I call `svc.snapshots.remove(a), svc.snapshots.remove(a), svc.snapshots.remove(unknown)`
    Then `result` is `True, False, False`
    And `svc.get_snapshot(a), svc.get_context(a), get(a).chosen_option, svc.get_context(b)` is `None, None, "a", ["seen"]`
    And `list(svc.get_snapshots_for_plan(plan)) + svc.snapshots.get_by_hash(sha256(["seen"]))` lists "b, b"
    And the plan's history verifies

  @memory
  Scenario: A bare snapshot store works by itself, with any id
    Given I keep `SnapshotStore()` as "store"
    When I call `[store.store(key, ContextSnapshot(hot_context_hash=digest)) for key, digest in ("xh", "yh", "zh", "yg")]`
    And I call `store.remove("z"), store.remove("z")`
    Then `result` is `True, False`
    And `store.get_by_hash("h"), store.get_by_hash("g"), SnapshotStore().get_by_hash("h")` is `["x"], ["y"], []`

  Scenario: Input past the default limits is refused
    Then each of these calls is refused and changes nothing:
      | call                                                       | error           | naming     |
      | record(context="x" * 64 * 2**20)                           | ValidationError | 67,108,864 |
      | record(rationale="x" * 2**23, metadata={"k": "é" * 2**22}) | ValidationError | 16,777,216 |
      | record(context=nested(201))                                | ValidationError | 200        |
      | record(context=nested(100_000))                            | ValidationError | 200        |
      | record(metadata={"k": nested(201)})                        | ValidationError | 200        |
      | record(plan_id="p" * 256)                                  | ValidationError | plan_id    |

  Scenario: Limits can be set, count bytes, and are exact
    Given a service set up with `max_context_bytes=102, max_nesting=3, max_plan_id_length=4, max_decision_bytes=2000`
    When I record "a" with `context="é" * 50`
    And I record "b" with `context=[{"k": ["[[[[{{{{"]}]`
    Then each of these calls is refused and changes nothing:
      | call                                                                 | error           |
      | record(context="é" * 50 + "x")                                       | ValidationError |
      | record(context=[{"k": [[]]}])                                        | ValidationError |
      | record(plan_id="plans")                                              | ValidationError |
      | record(context_snapshot=ContextSnapshot(hot_context_ref="x" * 2001)) | ValidationError |
      | svc.record_outcome(a, success=True, result="x" * 2001)               | ValidationError |
      | svc.correct_decision(a, "x" * 2001, "too long")                      | ValidationError |

  Scenario: Deep metadata and results within the limit come back
    When I record "a" with `metadata={"k": nested(199), "n": 10**40}`
    And I call `svc.record_outcome(a, success=True, result=nested(200))`
    Then `get(a).metadata, get(a).outcome.result` is `{"k": nested(199), "n": 10**40}, nested(200)`
    And the plan's history verifies
