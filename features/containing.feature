Feature: Finding an exact text
  The filter "containing" finds a text as a person types it, wherever it is stored.

  Scenario: Fields, metadata, results and errors are read, and the library's own words are not
    Given a conversation in which the tool "lookup" is called with {"order": 48213} and returns {"ada@example.com": "Zoë"}
    Then these texts are contained in:
      | text            | steps     |
      | Where is it     | task call other |
      | 48213           | call      |
      | ada@example.com | call      |
      | Zoë             | call      |
      | zoë             |           |
      | tool_invocation |           |
      | call_id         |           |
      | input_tokens    |           |
      | role            |           |
      | ":"             |           |
      | null            |           |
    And no decision contains the id of another

  Scenario Outline: A text is found however JSON has escaped it
    Given the text <text> is in a result, in JSON in a result, and in JSON in JSON in a context
    Then each of the three contains <text>, and none contains <escape>

    Examples:
      | text          | escape   |
      | "Zoë 🙂"      | "u00eb"  |
      | "one\ntwo"    | "ntwo"   |
      | "a \"b\" c/d" | "\\ c"   |
      | "C:\\new"     | "C:\new" |
      | "東京"        | "6771"   |

  Scenario: A context matches once, at the step where the text first reached the model
    Given steps with these contexts:
      | step    | context             |
      | before  | ["hello"]           |
      | first   | ["hello", "walrus"] |
      | later   | ["walrus", "more"]  |
      | trimmed | ["more"]            |
      | back    | ["more", "walrus"]  |
    And the step "first" is corrected
    Then "walrus" is contained in the steps "first"
    When the step "first" is deleted
    Then "walrus" is contained in the steps "later"

  Scenario: Each sub-agent and each task is a conversation of its own
    Given steps with these contexts:
      | step   | context            | under  | type              |
      | task   |                    |        | prompt_definition |
      | lead   | ["walrus"]         | task   |                   |
      | spawn  | ["walrus", "go"]   | task   | subplan_spawn     |
      | inner  | ["walrus", "go"]   | spawn  |                   |
      | inner2 | ["walrus", "on"]   | spawn  |                   |
      | lead2  | ["walrus", "done"] | task   |                   |
      | second |                    |        | prompt_definition |
      | blind  | ["seal", "done"]   | second |                   |
      | anew   | ["walrus"]         | second |                   |
    Then "walrus" is contained in the steps "lead inner anew"

  Scenario: A text that a deletion brings together is found
    Given a long context that has "wal-rus", and then the same with "walrus"
    Then "walrus" is contained in the steps "second"

  Scenario: Text that plans share is found in each, also across the seams of its chunks
    Given 2 plans with the same 300 kB document as a context, a result and an argument
    Then the text around each seam of the document is contained in all 6 decisions

  Scenario: A label matches the decisions of its plan
    Given steps with these contexts:
      | step | context |
      | one  |         |
      | two  |         |
    And their plan has the label "user" of "ada@example.com"
    Then "ada@example" is contained in the steps "one two"

  Scenario: Pages follow each other, although the oldest plan has the newest match
    Given 30 plans that mention "walrus", the first of which then mentions it again
    Then pages of 4 plans and of 4 decisions containing "walrus" are those of the whole list

  Scenario: Whatever the edits to a context, a plain scan finds the same steps
    Then in 4 plans of 40 random edits, each of 25 texts is found where a plain scan finds it

  @memory
  Scenario: The words that only make it a question count for little, however rare
    Given 5 decisions that chose "ship"
    And decisions that chose:
      | choice                |
      | refund                |
      | Why did the bus stop? |
    Then asking "Why did the refund fail?" ranks first:
      | choice                |
      | refund                |
      | Why did the bus stop? |

  Scenario: A whole question is ranked by its rarer words
    Given 40 decisions that chose "Book the flight for the customer"
    And decisions that chose:
      | choice                      |
      | Refund the baggage fee      |
      | Refund the customer         |
      | Waive a fee                 |
      | Nothing in common with that |
    Then asking "Why did we refund the customer's baggage fee?" ranks first:
      | choice                           |
      | Refund the baggage fee           |
      | Refund the customer              |
      | Waive a fee                      |
      | Book the flight for the customer |
    And asking "zebra" with any word finds nothing

  @frameworks @memory
  Scenario: A re-run does not count as the text reaching the model again
    Given an agent whose instructions have "walrus" calls a tool, which is corrected and run again
    Then "walrus" is contained in the steps "original"
