Feature: An export is held to limits
  A few bytes of an export can describe a vast context. Such a file is refused before it is unpacked.

  @sqlite
  Scenario Outline: A small file that would unpack out of all proportion is refused by every way in
    Given an export with <content>
    Then import_file, read_archive, load_journal, verify_archive, import and verify each refuse it, naming "<limit>"
    And none of them took over 40 MB of memory, or stored a plan

    Examples:
      | content                                             | limit         |
      | 500 contexts of 60 MiB                              | max_expansion |
      | one context of 500 MiB                              | max_          |
      | 500 contexts of 60 MiB that repeat one chunk        | max_expansion |
      | 500 small edits to a context of 60 MiB              | max_expansion |
      | one entry whose 5000 edits each move 60 MiB of text | max_expansion |
      | 1000 chunks of 256 KiB that nothing uses            | max_expansion |

  @memory
  Scenario: Work that a file does not declare is counted as it is done
    Given an export whose 2000 last contexts each replay a chain of 1000 edits
    Then importing it with the default settings is refused, naming "max_expansion"

  Scenario Outline: An import keeps to the service's limits
    Given an export of a plan whose <part> is 20,000 bytes long
    Then importing it with <setting> set to 15000 is refused, naming "<setting>"
    And importing it with <setting> set to 21000 succeeds

    Examples:
      | part                          | setting            |
      | rationale                     | max_decision_bytes |
      | metadata                      | max_decision_bytes |
      | result                        | max_decision_bytes |
      | context, grown at its end,    | max_context_bytes  |
      | context, grown at its start,  | max_context_bytes  |

  @memory
  Scenario: A line that is too long, or is no record, is not parsed
    Given an export whose second line is a list of 500,000 empty lists
    Then importing it with max_decision_bytes set to 1000 and max_context_bytes set to 1000 is refused for its length
    And importing it with the default settings is refused, naming "line 2: the line is not a record"

  @sqlite
  Scenario: The limit can be raised for a file that is trusted
    Given an export of a plan with 15 contexts, each of 10 MiB of one letter
    Then importing it with the default settings is refused, naming "raise max_expansion"
    And importing it with max_expansion set to 100000 succeeds
    And the command verifies it with --max-expansion 100000

  @memory
  Scenario: A long run imports though its contexts add up to far more than its file
    Given an export of a generated run of 1000 steps, whose contexts add up to over 500 times the file
    Then importing it with the default settings succeeds

  @persistent
  Scenario: A plan that has lost part of a context is not exported as if it were whole
    Given an export of a plan whose context, grown at its end, is 20,000 bytes long
    When the database loses its chunks
    Then exporting the plan fails, naming "a chunk that is missing"
