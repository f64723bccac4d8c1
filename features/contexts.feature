Feature: Snapshots and contexts
  What the agent saw comes back exactly, or is refused. It is never changed silently.

  Scenario: Any JSON data comes back equal, under the hash of its compact form
    When I record a decision for each of these contexts:
      | context                                                                                                       |
      | "plain text"                                                                                                  |
      | "[\"text that looks like JSON\"]"                                                                             |
      | ""                                                                                                            |
      | []                                                                                                            |
      | {}                                                                                                            |
      | 0                                                                                                             |
      | false                                                                                                         |
      | [1, 1.0, true, null, -0.0, 0.30000000000000004]                                                               |
      | [1.0, true, 1, null, 0.0, 0.30000000000000004]                                                                |
      | [1e16, 1e22, 1e-5, 1.5e-7, 5e-324, 1.7976931348623157e308]                                                    |
      | {"z": 1, "a": {"y": 2, "b": 3}, "": 4}                                                                        |
      | {"a": {"b": 3, "y": 2}, "z": 1, "": 4}                                                                        |
      | [9007199254740993, 9223372036854775808, 18446744073709551616, -9223372036854775809, <10 to the power of 400>] |
      | ["null", "NaN", null, "18446744073709551616"]                                                                 |
      | <the first 256 characters of Unicode>                                                                         |
      | {"\u0000": "é e\u0301 中文 עברית हिन्दी 🙂 \u2028\ufeff\uffff"}                                                  |
      | <lists nested 200 deep>                                                                                       |
    Then each of those contexts comes back exactly, as data and as compact JSON
    And each of their snapshots has the SHA-256 hash of that compact JSON

  Scenario: Random JSON data comes back exactly, as a context, as metadata and as a result
    When I record 80 random JSON values, each in a context, in metadata and as a result, while another service reads along
    Then the other service found each value exactly, in all three places
    And each of their snapshots has the SHA-256 hash of that compact JSON

  Scenario: Models, dataclasses, tuples and UUIDs are stored in their JSON form
    Given "quote" stands for a Pydantic model with vendor "Acme" and price 2
    And "pair" stands for a tuple of [2, 3]
    And "point" stands for a dataclass with x 1 and y <pair>
    And "id" stands for the UUID "00000000-0000-0000-0000-000000000001"
    When I record "a" with context [<quote>, <point>, <id>]
    Then the context of "a" is [{"vendor": "Acme", "price": 2.0}, {"x": 1, "y": [2, 3]}, "00000000-0000-0000-0000-000000000001"]
    And the snapshot of "a" has the hash of its stored context

  Scenario: Datetimes and dates are stored as ISO 8601 text
    Given "moment" stands for the datetime "2024-05-06 07:08:09.000010+00:00"
    And "day" stands for the date "2024-05-06"
    When I record "a" with context {"at": <moment>, "on": <day>}
    Then the context of "a" is {"at": "2024-05-06T07:08:09.000010+00:00", "on": "2024-05-06"}

  Scenario: What JSON cannot hold is refused, with its place
    Given I record "a" with context {"messages": [{"content": null}]}
    And "endless" stands for a tuple of [0, <minus infinity>]
    And "NaN quote" stands for a Pydantic model with vendor "Acme" and price <NaN>
    And "box of clashing keys" stands for a Pydantic model that holds <a dict with 1 as a number key and as a text key>
    And "box of NaN" stands for a Pydantic model that holds <a dict with NaN under a number key>
    And "NaN point" stands for a dataclass with x <NaN> and y 0
    And "bytes point" stands for a dataclass with x <bytes> and y 0
    Then a decision with any of these values is refused and changes nothing:
      | field    | value                                                    | error           | naming                            |
      | context  | {"messages": [{"content": <bytes>}]}                     | ValidationError | context["messages"][0]["content"] |
      | context  | {"messages": [{"content": <NaN>}]}                       | ValidationError | context["messages"][0]["content"] |
      | context  | [0, <infinity>]                                          | ValidationError | context[1]                        |
      | context  | <endless>                                                | ValidationError | context[1]                        |
      | context  | [<10 to the power of 30>, <NaN>]                         | ValidationError | context[1]                        |
      | context  | <NaN>                                                    | ValidationError | context                           |
      | context  | {"q": <NaN quote>}                                       | ValidationError | price                             |
      | context  | [<box of clashing keys>]                                 | ValidationError | context[0]                        |
      | context  | [<box of NaN>]                                           | ValidationError | context[0]                        |
      | context  | {"p": <NaN point>}                                       | ValidationError | context["p"]                      |
      | context  | {"p": <bytes point>}                                     | ValidationError | context["p"]                      |
      | context  | {"text": <a lone surrogate>}                             | ValidationError | context["text"]                   |
      | context  | {"\ud83d": 1}                                            | ValidationError | context                           |
      | context  | {"k": <a dict with 1 as a number key and as a text key>} | ValidationError | context["k"]                      |
      | context  | {"k": <a dict with None as a key>}                       | ValidationError | context["k"]                      |
      | context  | {"k": <a set>}                                           | ValidationError | context["k"]                      |
      | context  | {"k": <a bare object> }                                  | ValidationError | context["k"]                      |
      | context  | {"k": <an iterator>}                                     | ValidationError | context["k"]                      |
      | context  | <a list that contains itself>                            | ValidationError | context                           |
      | metadata | {"k": <a list that contains itself>}                     | ValidationError | metadata                          |

  Scenario: An integer too long for Python to print is kept or refused, never mangled
    When I offer the context [<10 to the power of 5000>]
    Then that context comes back equal, or was refused with a ValidationError naming "context"

  Scenario: A message changed in place is recorded as it was each time
    Given "text" stands for "x" repeated 5000 times
    And "message" stands for {"content": <text>, "n": 1}
    And "messages" stands for [<message>]
    When I record "a" with context <messages>
    And I set "n" to true in <message> itself
    And I record "b" with context <messages>
    And I set "n" to 1.0 in <message> itself
    And I record "c" with context <messages>
    Then the context of "a" is [{"content": <text>, "n": 1}]
    And the context of "b" is [{"content": <text>, "n": true}]
    And the context of "c" is [{"content": <text>, "n": 1.0}]

  Scenario: An object's attributes are recorded as they are, in whatever order they were set
    When a long conversation holds an object's attributes, set in an unusual order, as {"to": "Bob", "sender": "Ann"}
    And the two attributes swap their values
    Then the conversation is recorded with the attributes {"to": "Ann", "sender": "Bob"}

  Scenario: NaN among an object's attributes is refused
    Given "state" stands for the attributes of an object with score <NaN>
    When I try to record a decision with context <state>
    Then it is refused with a ValidationError naming "context[\"score\"] is NaN", and nothing changes

  @memory
  Scenario: A small value that would be written out vastly larger is refused
    Given I record "a" with context ["small"]
    Then a decision with any of these values is refused and changes nothing:
      | field   | value                                        | error           | naming                             |
      | context | <lists that double 100 times>                | ValidationError | over the limit of 134,217,728 bytes |
      | context | <a date beside lists that double 100 times>  | ValidationError | over the limit of 134,217,728 bytes |
      | context | <dataclasses that double 100 times>          | ValidationError | over the limit of 134,217,728 bytes |
      | context | <one dict with a 1 MB key, 40,000 times>     | ValidationError | over the limit of 134,217,728 bytes |
      | context | <one integer of 4,000 digits, 100,000 times> | ValidationError | over the limit of 134,217,728 bytes |

  Scenario: No change to an old message of a long conversation goes unseen
    Given a service whose settings are max_context_bytes 30000
    When I record a long conversation, as a list and inside requests, before and after each of these changes in place:
      | change                                         |
      | a 1 becomes true                               |
      | a 0.0 deep in a call becomes -0.0              |
      | a list inside a tuple grows                    |
      | a null becomes NaN                             |
      | a key moves to the end of its message          |
      | a key is renamed                               |
      | an item moves from one list to the next        |
      | a message is replaced by a copy with 1.0 for 1 |
      | two messages swap places                       |
      | a message comes to hold the whole conversation |
      | a message that holds bytes is added            |
      | a message of 10,000 characters is added        |
      | a message nested 199 deep is added             |
      | a message nested 200 deep is added             |
    Then no changed conversation was recorded as it had been before
    And each was recorded or refused just as a new service does it

  @memory
  Scenario: Nor does a random change
    When I record 150 long conversations again each time that they grow, change in place or change shape at random
    Then each was recorded or refused just as a new service does it

  @memory
  Scenario: A secret that the redactor learns of late is hidden in the older messages too
    Given a service that redacts "nothing" as "***"
    And "text" stands for 20000 characters of noise
    And "messages" stands for ["hunter2", <text>]
    And I record <messages> as it grows by "more", 3 times
    When the redactor learns to hide "hunter2" instead
    And I record "a" with context <messages>
    Then the context of "a" is ["***", <text>, "more", "more", "more"]

  Scenario: A snapshot given beside a context keeps its other fields
    Given "given" stands for a snapshot with hot_context_ref "s3://ref", relevant_resources ["db"] and actor_state_ref "state"
    And "hash" stands for the hash of "seen"
    And "whole" stands for a snapshot with hot_context_hash <hash>, hot_context_ref "s3://ref", relevant_resources ["db"] and actor_state_ref "state"
    When I record "a" with context "seen" and context_snapshot <given>
    Then the snapshot of "a" is <whole>
    And "a" has context_snapshot.relevant_resources ["db"]

  Scenario: A snapshot can be given again with its own context, but not with another
    Given "given" stands for a snapshot with hot_context_ref "s3://ref", relevant_resources ["db"] and actor_state_ref "state"
    And I record "a" with context "seen" and context_snapshot <given>
    And I keep the snapshot of "a" as "stored"
    When I record "b" with context "seen" and context_snapshot <stored>
    Then "b" has context_snapshot <stored>
    And the context of "b" is "seen"
    When I try to record a decision with context "other" and context_snapshot <stored>
    Then it is refused with a ValidationError naming "hash", and nothing changes

  Scenario: A snapshot alone is kept as given
    Given "long hash" stands for 12800 characters of noise
    When I record a decision for each of these snapshots, with no context:
      | hot_context_hash                                                        | hot_context_ref |
      |                                                                         |                 |
      | "md5:Ab\u0000"                                                          | r               |
      | sha256:ABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABABAB |                 |
      | <long hash>                                                             |                 |
    Then each of those decisions has its snapshot as given, and no context
    And each hash that was given finds its decision alone

  Scenario: Knowing a context's hash does not give another decision its content
    Given I record "a" with context "seen"
    And I keep the snapshot of "a" as "known"
    When I record "b" with context_snapshot <known>
    Then the context of "b" is null

  Scenario: Without either, equal situations share a hash
    Given I record the decisions "a, b"
    And I record "elsewhere" with plan_id "other" and rationale "different"
    And I record "asked" with question "Why?"
    And I record "offered" with alternatives_considered ["x"]
    And I record "placed" with parent_decision_id <a>
    When I keep the snapshot hash of "a" as "hash"
    Then the hash <hash> finds "a, b, elsewhere", in any order
    And the plan's decisions with a snapshot are "a, b, asked, offered, placed"
    And the number of different hashes in the plan is 4
    And the context of "a" is null
    And the snapshot hash of "a" starts with "sha256:"

  Scenario: A hash finds its decisions across plans and restarts
    Given I record "a" with context ["seen"]
    And I record "b" with context ["seen"] and plan_id "other"
    And I record "c" with context ["seen"]
    And "hash" stands for the hash of ["seen"]
    And "near miss" stands for <hash> with "x" as its last character
    When I close the service and open a new one
    And I delete "a"
    Then the hash <hash> finds "b, c", in any order
    And a lookup by the hash <near miss> finds nothing
    And a lookup by the hash of "unseen" finds nothing

  Scenario: Storing a snapshot replaces the old one and its context
    Given I record "a" with context ["seen"]
    And I record "b" with context ["seen", "more"]
    And "new" stands for a snapshot with hot_context_hash "new"
    When I store <new> as the snapshot of "a"
    Then the snapshot of "a" is <new>
    And "a" has context_snapshot <new>
    And the context of "a" is null
    And the context of "b" is ["seen", "more"]
    And a lookup by the hash of ["seen"] finds nothing
    And a lookup by the hash "new" finds "a"
    And each of these attempts is refused and changes nothing:
      | attempt                                                     | error                 | naming   |
      | store <an empty snapshot> as the snapshot of <an unused id> | DecisionNotFoundError |          |
      | store "plain text" as the snapshot of "a"                   | ValidationError       | snapshot |
    And the plan's history verifies

  Scenario: Removing a snapshot erases the context and keeps the decision
    Given I record "a" with context ["seen"]
    And I record "b" with context ["seen"]
    When I remove the snapshot of "a"
    Then the call returns true
    When I remove the snapshot of "a"
    Then the call returns false
    When I remove the snapshot of <an unused id>
    Then the call returns false
    And the snapshot of "a" is null
    And the context of "a" is null
    And "a" has chosen_option "a"
    And the context of "b" is ["seen"]
    And the plan's decisions with a snapshot are "b"
    And a lookup by the hash of ["seen"] finds "b"
    And the plan's history verifies

  @memory
  Scenario: A bare snapshot store works by itself, with any id
    Given a bare snapshot store, in which these were stored in turn:
      | id | hash |
      | x  | h    |
      | y  | h    |
      | z  | h    |
      | y  | g    |
    When I remove "z" from the bare store
    Then the call returns true
    When I remove "z" from the bare store
    Then the call returns false
    And the bare store has ["x"] under the hash "h"
    And the bare store has ["y"] under the hash "g"
    And a new bare store has nothing under the hash "h"

  Scenario: Input past the default limits is refused
    Given "128 MiB" stands for "x" repeated 134217728 times
    And "8 MiB" stands for "x" repeated 8388608 times
    And "8 MiB of accents" stands for "é" repeated 4194304 times
    And "256 letters" stands for "p" repeated 256 times
    Then each of these attempts is refused and changes nothing:
      | attempt                                                                         | error           | naming     |
      | record a decision with context <128 MiB>                                        | ValidationError | 134,217,728 |
      | record a decision with rationale <8 MiB> and metadata {"k": <8 MiB of accents>} | ValidationError | 16,777,216 |
      | record a decision with context <lists nested 201 deep>                          | ValidationError | 200        |
      | record a decision with context <lists nested 100,000 deep>                      | ValidationError | 200        |
      | record a decision with metadata {"k": <lists nested 201 deep>}                  | ValidationError | 200        |
      | record a decision with plan_id <256 letters>                                    | ValidationError | plan_id    |

  Scenario: Limits can be set, count bytes, and are exact
    Given a service whose settings are max_context_bytes 102, max_nesting 3, max_plan_id_length 4 and max_decision_bytes 2000
    And "100 bytes" stands for "é" repeated 50 times
    And "101 bytes" stands for <100 bytes> followed by "x"
    And "2001 bytes" stands for "x" repeated 2001 times
    And "large snapshot" stands for a snapshot with hot_context_ref <2001 bytes>
    When I record "a" with context <100 bytes>
    And I record "b" with context [{"k": ["[[[[{{{{"]}]
    Then each of these attempts is refused and changes nothing:
      | attempt                                                             | error           |
      | record a decision with context <101 bytes>                          | ValidationError |
      | record a decision with context [{"k": [[]]}]                        | ValidationError |
      | record a decision with plan_id "plans"                              | ValidationError |
      | record a decision with context_snapshot <large snapshot>            | ValidationError |
      | record an outcome for "a" with success true and result <2001 bytes> | ValidationError |
      | correct "a" to <2001 bytes> because "too long"                      | ValidationError |

  Scenario: Deep metadata and results within the limit come back
    When I record "a" with metadata {"k": <lists nested 199 deep>, "n": 10000000000000000000000000000000000000000}
    And I record an outcome for "a" with success true and result <lists nested 200 deep>
    Then "a" has metadata {"k": <lists nested 199 deep>, "n": 10000000000000000000000000000000000000000}
    And "a" has outcome.result <lists nested 200 deep>
    And the plan's history verifies
