@slow
Feature: A context costs only what is new in it
  Sizes are the bytes of text and binary data in the store's live rows. Noise is text that hardly compresses.

  Scenario: Every shape of context is stored about as compactly as a growing list
    Given the size of 4 generated runs of 60 steps, recorded as a growing list
    Then that is under a tenth of the contexts' own size
    And the same runs take at most 1.5 times as much, and come back equal, in each of these shapes:
      | shape                      |
      | clock in the first message |
      | sliding window             |
      | request with tools         |
      | growing string             |
      | interleaved sub-agents     |

  @persistent
  Scenario: Restarts and writers that take turns cost little
    Given the size of 2 generated runs of 40 steps, recorded as a growing list
    Then the same runs take at most 1.5 times as much with a restart every 5 steps
    And the same runs take at most 1.5 times as much from two processes that take turns

  Scenario: An equal context is stored once in a plan, however far apart
    Given "large" stands for 200000 characters of noise
    And I record "a" with context <large>
    And I record 79 decisions that each saw a message of 2000 characters of new noise
    And I close the service and open a new one
    And I note the size of the store
    When I record "b" with context <large>
    Then the store has grown by under 2 KB

  @one_server
  Scenario Outline: <content> that many plans share is stored once, and goes with its last plan
    Given "shared" stands for 100000 characters of noise
    And "task" stands for "Task 0"
    And I record "a" with context <context>
    And I close the service and open a new one
    And I note the size of the store
    When 20 more plans, each with a task of its own, record the context <context>
    Then the store has grown by under 200 KB
    When I delete every plan but the last of those
    Then the last plan's context comes back equal
    And the store holds over 20 KB
    When I delete the last plan too
    Then the store holds under 20 KB

    Examples:
      | content         | context                                                                             |
      | A whole context | <shared>                                                                            |
      | A system prompt | [{"role": "system", "content": <shared>}, {"role": "user", "content": <task>}]      |
      | A list of tools | {"messages": [{"role": "user", "content": <task>}], "tools": [{"about": <shared>}]} |

  Scenario: Deleting in any order leaves the other contexts readable and frees what only it held
    Given a run of 24 steps that each saw the last 10 messages, of 8000 characters each
    And I note the size of the store
    When I delete its steps one by one in a random order, while another service reads the rest
    Then after each deletion the remaining contexts came back equal
    And the store never grew to 1.5 times its noted size
    And the store is now under a tenth of its noted size
    And the plan's history verifies

  Scenario: Deleting the one decision that saw something large frees it
    Given "large" stands for 200000 characters of noise
    And I record "a" with context ["start"]
    And I record "b" with context ["start", <large>, "kept"]
    And I record "c" with context ["start", "kept", "end"]
    And the store holds over 20 KB
    When I delete "b"
    Then the store holds under 20 KB
    And the context of "a" is ["start"]
    And the context of "c" is ["start", "kept", "end"]

  Scenario: A 20 MB context with images is stored once
    Given "images" stands for 4 images of 5 MB each
    And "question" stands for <images> followed by ["Describe them"]
    And I record "a" with context <images>
    And I note the size of the store
    When I record "b" with context <question>
    Then the store has grown by under 50 KB
    And the context of "b" is <question>

  Scenario Outline: The work to read one context does not grow with the plan
    Given a run of <steps> steps that each saw a sliding window of 20 messages
    When new services read contexts from the 500 steps before step 500
    And new services read contexts from the 500 steps before step <steps>
    Then the hardest read before step <steps> made at most 3 times the function calls of the hardest before step 500

    @sqlite
    Examples:
      | steps |
      | 5000  |

    @postgres
    Examples: Fewer, where recording is slower
      | steps |
      | 2500  |

    @postgres @soak
    Examples: As many
      | steps |
      | 5000  |

  @persistent
  Scenario: Cached context data is bounded in bytes
    Given a service whose settings are cache_bytes 300000
    When 60 plans each record and read back a context of 100000 characters of new noise
    Then the service holds under 600 KB

  @sqlite
  Scenario: So are the messages that it keeps in order to recognise them, however wide their characters
    Given a service whose settings are cache_bytes 1000000
    When 40 plans each record a conversation of 3 turns that opens with 20000 characters of new noise and "🙂"
    Then the service holds under 1500 KB
