@postgres
Feature: A schema for each tenant
  The host's Engine says which schema is meant, and nothing crosses from one to another.

  Scenario Outline: Each tenant has its own tables, plans and search, by <way> on <driver>
    Given a host on <driver> that picks the schema of "acme" or 'Globex "EU".1' by <way>
    When the tenants take turns to record:
      | tenant        | plan    | choice | times |
      | acme          | order   | walrus | 40    |
      | Globex "EU".1 | order   | puffin | 40    |
      | acme          | invoice | walrus | 1     |
      | Globex "EU".1 | refund  | puffin | 2     |
    Then each tenant's schema, plans and search hold only its own:
      | tenant        | plans          | choice | decisions | never finds |
      | acme          | invoice, order | walrus | 41        | puffin      |
      | Globex "EU".1 | order, refund  | puffin | 42        | walrus      |
    When the tenant "acme" deletes its plan "order"
    Then each tenant's schema, plans and search hold only its own:
      | tenant        | plans         | choice | decisions | never finds |
      | acme          | invoice       | walrus | 1         | puffin      |
      | Globex "EU".1 | order, refund | puffin | 42        | walrus      |
    And the public schema is as the host left it

    Examples:
      | driver   | way                                     |
      | psycopg  | SET at checkout                         |
      | psycopg2 | SET at checkout                         |
      | psycopg  | SET LOCAL at begin                      |
      | psycopg2 | SET LOCAL at begin                      |
      | psycopg  | SET at checkout, ahead of a used public |
      | psycopg2 | SET at checkout, ahead of a used public |
      | psycopg  | schema_translate_map                    |
      | psycopg2 | schema_translate_map                    |

  Scenario Outline: Equal plan ids in two schemas do not block each other, by <way> on <driver>
    Given a host on <driver> that picks the schema of "acme" or 'globex' by <way>
    When "globex" records "puffin" in the plan "order" while "acme" has "walrus" uncommitted in its own
    Then each tenant's schema, plans and search hold only its own:
      | tenant | plans | choice | decisions | never finds |
      | acme   | order | walrus | 1         | puffin      |
      | globex | order | puffin | 1         | walrus      |

    Examples:
      | driver   | way                  |
      | psycopg  | SET at checkout      |
      | psycopg2 | SET LOCAL at begin   |
      | psycopg  | schema_translate_map |
