@memory
Feature: A telling name hides its value on a page, whatever the value looks like

  In the tables ¶ is a line break. A text is tried alone, inside a long text, and escaped once and twice as JSON.

  Scenario Outline: A setting in a text: <format>
    When the model saw the text: <text>
    Then the page hides "<secret>" as 1 credential, and still shows "<kept>"

    Examples:
      | format                   | text                                                                               | secret                   | kept         |
      | a bracket in an env file | DB_PASSWORD=Tr0ub4dor(3xyz¶PORT=5432                                               | Tr0ub4dor(3xyz           | PORT=5432    |
      | letters in an env file   | REDIS_PASSWORD=mysecretpassword                                                    | mysecretpassword         | REDIS_       |
      | spaces in an env file    | DB_PASSWORD=correct horse battery¶PORT=5432                                        | correct horse battery    | PORT=5432    |
      | a key in a shell         | export AZURE_OPENAI_KEY=plainletters && deploy                                     | plainletters             | deploy       |
      | a token before a command | GITHUB_TOKEN=plainletters gh pr list --all                                         | plainletters             | gh pr list   |
      | a flag                   | psql --password plainletters --host db                                             | plainletters             | --host db    |
      | a Dockerfile             | ENV DB_PASSWORD plainletters                                                       | plainletters             | ENV DB_      |
      | YAML                     | db:¶  password: correct horse battery # rotate¶  port: 5432                        | correct horse battery    | # rotate     |
      | YAML on the next line    | password:¶  plainletters¶port: 5432                                                | plainletters             | port: 5432   |
      | a YAML block             | password: >-¶  plainletters¶  moreletters¶port: 5432                               | plainletters moreletters | port: 5432   |
      | a YAML list              | api_keys:¶- plainletters¶port: 5432                                                | plainletters             | port: 5432   |
      | nested YAML              | password:¶  type: opaque¶  value: plainletters                                     | plainletters             | opaque       |
      | YAML with line numbers   | 11: password:¶12:   plainletters¶13: port: 5432                                    | plainletters             | port: 5432   |
      | Kubernetes               | env:¶- name: DB_PASSWORD¶  value: plainletters¶- name: PORT                        | plainletters             | name: PORT   |
      | Kubernetes, value first  | env:¶- value: plainletters¶  name: DB_PASSWORD                                     | plainletters             | DB_PASSWORD  |
      | INI                      | [db]¶password = plainletters¶port = 5432                                           | plainletters             | port = 5432  |
      | TOML over several lines  | password = """¶plainletters¶"""¶port = 5432                                        | plainletters             | port = 5432  |
      | JSON                     | {"DB_PASS": "plainletters", "port": 5432}                                          | plainletters             | 5432         |
      | a number in JSON         | {"DB_PASS": 73915528, "port": 5432}                                                | 73915528                 | 5432         |
      | nested JSON              | {¶ "password": {¶  "value": "plainletters"¶ },¶ "port": 5432¶}                     | plainletters             | 5432         |
      | a name and value in JSON | [{"name": "DB_PASSWORD", "value": "plainletters"}]                                 | plainletters             | DB_PASSWORD  |
      | a list of arguments      | run(['psql', '--password', 'plainletters', 'orders'])                              | plainletters             | orders       |
      | arguments in YAML        | args:¶- --password¶- plainletters¶- orders                                         | plainletters             | - orders     |
      | a comment in Kubernetes  | - name: DB_PASS¶  # rotate¶  value: plainletters                                   | plainletters             | # rotate     |
      | JSON on the next line    | {"password":¶  "plainletters",¶"port": 5432}                                       | plainletters             | 5432         |
      | what looks like a call   | DB_PASSWORD=Tr0ub.dor(3)¶PORT=5432                                                 | Tr0ub.dor(3)             | PORT=5432    |
      | header pairs             | [("X-Api-Key", "plainletters"), ("Accept", "text/csv")]                            | plainletters             | text/csv     |
      | a header                 | curl -H "X-Api-Key: plainletters" localhost                                        | plainletters             | localhost    |
      | netrc on one line        | machine db.example login ada password plainletters                                 | plainletters             | login ada    |
      | netrc on several lines   | machine db.example¶  login ada¶  password plainletters                             | plainletters             | login ada    |
      | a connection string      | Server=db;Password=correct horse;Database=orders                                   | correct horse            | =orders      |
      | an ODBC string           | Driver=x;Pwd={plain;letters};Database=orders                                       | plain;letters            | =orders      |
      | a libpq string           | host=db password=mysecretpassword dbname=orders                                    | mysecretpassword         | =orders      |
      | MySQL                    | ALTER USER bob IDENTIFIED BY 'plainletters';                                       | plainletters             | USER bob     |
      | MySQL in lower case      | create user bob identified by 'plainletters';                                      | plainletters             | user bob     |
      | PostgreSQL               | ALTER USER bob WITH PASSWORD 'plainletters';                                       | plainletters             | USER bob     |
      | PostgreSQL in lower case | create role bob login password 'plainletters';                                     | plainletters             | role bob     |
      | a setter                 | conn.setPassword("plainletters")                                                   | plainletters             | setPassword  |
      | an argument              | login(password=plainletters)                                                       | plainletters             | login(       |
      | a prompt                 | Password for bob: plainletters                                                     | plainletters             | for bob      |
      | redis.conf               | port 6379¶requirepass plainletters                                                 | plainletters             | port 6379    |
      | pgpass                   | db.example:5432:orders:bob:plainletters                                            | plainletters             | orders:bob   |
      | pgpass with wildcards    | *:*:*:bob:plainletters                                                             | plainletters             | *:bob        |
      | chpasswd                 | echo bob:plainletters \| chpasswd                                                  | plainletters             | echo bob     |
      | chpasswd in quotes       | echo 'bob:plainletters' \| sudo chpasswd                                           | plainletters             | chpasswd     |
      | a form's field           | {"field":"password","value":"plainletters"}                                        | plainletters             | field        |
      | a selector               | {"selector":"#password","text":"plainletters"}                                     | plainletters             | #password    |
      | a selector, text first   | {"text":"plainletters","selector":"#password"}                                     | plainletters             | #password    |
      | a selector on its line   | {¶ "selector": "input[name=password]",¶ "text": "plainletters"¶}                   | plainletters             | input[name   |
      | a call's label           | fill(selector="input[name="password"]", text="plainletters")                       | plainletters             | input[name   |
      | an element's description | type(element="Password textbox", ref="e5", text="plainletters")                    | plainletters             | textbox      |
      | a browser script         | page.fill("#password", "plainletters")                                             | plainletters             | #password    |
      | a chained browser script | page.get_by_label("Password").fill("plainletters")                                 | plainletters             | get_by_label |
      | a Markdown row           | \| password \| plainletters \|                                                     | plainletters             | password     |
      | a row among others       | \| Name \| Value \|¶\|---\|---\|¶\| password \| plainletters \|¶\| port \| 5432 \| | plainletters             | 5432         |
      | a Markdown column        | \| password \| user \|¶\|---\|---\|¶\| plainletters \| robert \|                   | plainletters             | robert       |
      | psql's table             | user \| password¶-----+-----¶ bob \| plainletters¶(1 row)                          | plainletters             | (1 row)      |
      | CSV                      | user,password¶a,¶b,¶c,¶robert,plainletters                                         | plainletters             | robert       |
      | CSV with quotes          | name,password,city¶"Ng, Al","plainletters",Paris                                   | plainletters             | Paris        |

  Scenario Outline: A setting in a structure: <shape>
    When the model saw the data: <data>
    Then the page hides "<secret>" as 1 credential, and still shows "<kept>"

    Examples:
      | shape                 | data                                                                       | secret       | kept       |
      | a vendor's key        | {"AZURE_OPENAI_KEY": "plainletters", "region": "westus"}                   | plainletters | westus     |
      | a short name          | {"DB_PASS": "plainletters"}                                                | plainletters | DB_PASS    |
      | a number              | {"password": 73915528, "echo": 73915528, "port": 5432}                     | 73915528     | 5432       |
      | arguments             | ["psql", "--password", "plainletters", "orders"]                           | plainletters | orders     |
      | many arguments        | ["psql", "-a", "-b", "-e", "-n", "-q", "-s", "--password", "plainletters"] | plainletters | psql       |
      | a short flag          | ["mysql", "-u", "root", "-pplainletters", "orders"]                        | plainletters | orders     |
      | header pairs          | [["Authorization", "Bearer plainletters"], ["Accept", "text/csv"]]         | plainletters | text/csv   |
      | Kubernetes            | {"env": [{"name": "DB_PASS", "value": "plainletters"}]}                    | plainletters | DB_PASS    |
      | a nested value        | {"password": {"value": "plainletters", "type": "opaque"}}                  | plainletters | opaque     |
      | a long list           | {"api_keys": ["", "", "", "", "", "", "", "", "plainletters"]}             | plainletters | api_keys   |
      | a form's field        | {"field": "password", "value": "plainletters"}                             | plainletters | field      |
      | a selector            | {"selector": "#password-input", "text": "plainletters"}                    | plainletters | #password  |
      | an attribute selector | {"selector": "input[name=password]", "text": "plainletters"}               | plainletters | input[name |
      | rows under a header   | [["user", "password"], ["robert", "plainletters"]]                         | plainletters | robert     |
      | columns and rows      | {"columns": ["password", "user"], "rows": [["plainletters", "robert"]]}    | plainletters | robert     |

  Scenario Outline: A secret in a message is hidden in its parts too: <where>
    When the model saw the data: [<message>]
    Then the page hides "postgres" as 1 credential, and still shows "orders"

    Examples:
      | where           | message                                                                                                       |
      | a named block   | {"role": "user", "content": ["orders", {"type": "text", "name": "DB_PASSWORD", "text": "postgres"}]}          |
      | after a flag    | {"role": "user", "content": ["psql", "--password", "postgres", "orders"]}                                     |
      | a call's input  | {"role": "assistant", "content": [{"type": "tool_use", "name": "orders", "input": {"password": "postgres"}}]} |
      | an unknown item | {"type": "compaction", "of": "orders", "password": "postgres"}                                                |
      | a tool's result | {"role": "tool", "name": "orders", "content": {"password": "postgres"}}                                       |

  Scenario Outline: A secret found once is hidden everywhere, and counted once: <where>
    Given the model earlier saw the text: <earlier>
    When the model saw the data: <data>
    Then the page hides "<secret>" as 1 credential, and still shows "Log in"

    Examples:
      | where         | earlier                              | data                             | secret           |
      | in a sentence | Log in with mysecretpassword, please | {"password": "mysecretpassword"} | mysecretpassword |
      | a rare word   | Log in with swordfish                | {"password": "swordfish"}        | swordfish        |
      | escaped       | Log in with "Zw\u00f6lf\"Boxer"      | {"password": "Zwölf\"Boxer"}     | Zwölf Boxer      |
      | cut short     | Log in with Tr0ub4d…                 | {"password": "Tr0ub4dor(3xyz"}   | Tr0ub4d          |
      | in an address | Log in at /in?p=Tr0ub4dor%283xyz     | {"password": "Tr0ub4dor(3xyz"}   | Tr0ub4dor 3xyz   |

  Scenario: A secret that is an everyday word is hidden only beside its name
    Given the model earlier saw the text: Start postgres and wait
    When the model saw the text: db:¶  password: postgres
    Then the page hides "password:·postgres" as 1 credential, and still shows "Start postgres and wait"

  Scenario: So is a word that the page is full of
    Given the model earlier saw 20 different sentences like "Book the flight"
    When the model saw the text: db:¶  password: flight
    Then the page hides "password:·flight" as 1 credential, and still shows "Book the flight"

  Scenario: A column of a theme's tokens is left alone
    When the model saw the data: [["Use", "Token"], ["Links", "accent"], {"password": "plainletters"}]
    Then the page hides "plainletters" as 1 credential, and still shows "accent"

  Scenario: Code and counts are left alone
    Given these texts:
      | text                                                   |
      | password = None                                        |
      | def log_in(user: str, password: str, token: str = ""): |
      | password: str                                          |
      | password: Optional[str] = None                         |
      | self.password = password                               |
      | if not password: raise ValueError                      |
      | password = getpass("Password: ")                       |
      | {"user": user, "password": password}                   |
      | password: The password of the account.                 |
      | max_tokens: 4096, input_tokens: 123456                 |
      | primary_key=True, cache_key="orders"                   |
      | PASSWORD_FILE=/run/secrets/db PWD=/home/ada            |
      | password: ${{ secrets.DB_PASSWORD }}                   |
      | --- PASS: TestOrders                                   |
      | login(password=db_password, api_key=key)               |
      | client.get_secret("orders/db")                         |
      | Each row is identified by 'order_id'                   |
      | Set the requirepass directive                          |
      | [sudo] password for bob: Sorry, try again.             |
      | 2001:db8:0:0:1234:abcd:ef01:2345                       |
      | echo bob:$PASSWORD \| chpasswd                         |
      | \| password \| string \| The account's password \|     |
      | fill(selector="#password-form .user", text="robert")   |
    When I write a page for each text
    Then the count of masked credentials is 0 on each of those pages

  Scenario: Counts and schemas are left alone, as data and as JSON text
    Given these texts:
      | text                                                                                           |
      | {"max_tokens": 4096, "usage": {"input_tokens": 123456}, "primary_key": "customer_id"}          |
      | {"properties": {"password": {"type": "string", "description": "To log in", "minLength": 8}}}   |
      | {"required": ["password", "username"], "has_password": "maybe", "password": null}              |
      | {"env": [{"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "pw"}}}]} |
    When I write a page for each text, which holds it as JSON data, as it is and indented
    Then the count of masked credentials is 0 on each of those pages
