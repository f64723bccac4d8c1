@memory
Feature: A plan as one file that is safe to pass around

  @memory @sqlite @postgres
  Scenario: Writing a page says what it holds
    Given the laptop order, with a failure and a correction
    When I write its page
    Then the summary gives 6 decisions and the file's size, as progress did
    And the page's file holds "Our budget is tight"

  Scenario: Contexts can be left out
    Given the laptop order, with a failure and a correction
    When I write its page without contexts
    Then the page's file holds "Contexts left out"
    And the page's file lacks "Our budget is tight"

  Scenario: An unknown plan gets an error, and the file that was there is kept
    Given the laptop order, with a failure and a correction
    When I write its page
    Then writing the page of an unknown plan over it is refused and leaves it as it was

  @sqlite @postgres
  Scenario: The rest of a damaged plan is read from either database
    Given the laptop order, with a failure and a correction
    And its store has an unreadable decision
    When I write its page
    Then the summary gives 5 decisions and the file's size, as progress did
    And the page's file holds "Verification failed"

  Scenario: A plan that is still being written says so
    Given the laptop order, with a failure and a correction
    When I write its page while an agent keeps recording
    Then the page's file holds "still being written"
    And the page's file lacks "Verification failed"

  @memory @sqlite @postgres
  Scenario: Credentials are masked wherever text lands, and counted
    Given a plan with a different credential in every place that holds text
    When I write its page
    Then none of those credentials is in the file, and the page counts them all

  Scenario: Masking can be switched off, and the page warns of it
    Given a plan with a different credential in every place that holds text
    When I write its page unmasked
    Then all of those credentials are in the file
    And the page's file holds "Credentials are not masked"

  Scenario: Well-known shapes are masked, alone, in long text and inside JSON text
    Given these texts, where ~ stands for random characters and ¶ for a line break:
      | text                                                             |
      | sk-~                                                             |
      | key%3Dsk-~                                                       |
      | sk-ant-api03-~                                                   |
      | sk_live_~                                                        |
      | ghp_~                                                            |
      | github_pat_~                                                     |
      | glpat-~                                                          |
      | xoxb-~                                                           |
      | AIza~                                                            |
      | hf_~                                                             |
      | eyJ~.eyJ~.~                                                      |
      | aws_secret_access_key = ~                                        |
      | Authorization: Basic ~                                           |
      | curl -H "X: Bearer ~"                                            |
      | curl -u admin:~ localhost                                        |
      | postgresql://app:~@db/orders                                     |
      | postgresql://app:p@ss/~@db/orders                                |
      | redis://:~@cache                                                 |
      | https://~@git.example/repo                                       |
      | https://api.example/?token=~&page=2                              |
      | https://hooks.slack.com/services/T0/B0/~                         |
      | login(password="two words ~")                                    |
      | DB_PASSWORD=a&~                                                  |
      | os.environ["API_KEY"] = "~"                                      |
      | headers["Authorization"] = "Basic ~"                             |
      | api_key: str = "~"                                               |
      | password: `~`                                                    |
      | **Password:** ~                                                  |
      | <password>~</password>                                           |
      | deploy --api-key ~ --force                                       |
      | SECRET_KEY_BASE=~                                                |
      | OPENAI_KEY=~                                                     |
      | DB_PASS=~                                                        |
      | Cookie: theme=dark; session=~                                    |
      | https://maps.example/?key=~                                      |
      | {"auths": {"registry": {"auth": "~"}}}                           |
      | mysql -u root -p~ orders                                         |
      | -----BEGIN RSA PRIVATE KEY-----¶~¶~¶-----END RSA PRIVATE KEY----- |
      | -----BEGIN PRIVATE KEY-----¶+ 12: ~¶+ 13: ~                      |
      | ~¶~==¶-----END OPENSSH PRIVATE KEY-----                          |
    When I write a page for each text, which holds it alone, amid "Some words." and inside JSON text
    Then each of those pages counts a masked credential and lacks the random characters
    And each of those pages holds "Some words. Some"

  Scenario: A telling name covers a list, and the value beside it
    Given these texts, where ~ stands for random characters and ¶ for a line break:
      | text                                             |
      | {"api_keys": ["~"]}                              |
      | {"env": [{"name": "DB_PASSWORD", "value": "~"}]} |
    When I write a page for each text, which holds it as JSON data
    Then each of those pages counts a masked credential and lacks the random characters
    And the count of masked credentials is 1 on each of those pages

  Scenario: A credential is masked where a recorder cut it short, and under a telling name
    Given tasks and calls that hold a "password" argument or one of these, after up to 200 characters of padding:
      | text             |
      | sk-~             |
      | mysql://app:~@db |
    When I write its page
    Then the page's file lacks even the first 3 of the random characters
    And the summary counts 2 masked credentials

  Scenario: No hash on the page lets a reader test guesses at a masked password
    Given a step that was run with the password "hunter2"
    When I write its page unmasked
    Then the page's file holds the hash of that step's context
    When I write its page
    Then the page's file lacks "hunter2"
    And the page's file lacks the hashes of that step's context and arguments

  Scenario: The time that an import took is not passed off as the run's
    Given an imported chat that states no times
    When I write its page
    Then the page's file holds "<b>unknown</b> duration"

  Scenario: Ordinary text and code are left alone
    Given these texts:
      | text                                      |
      | a task-runner-configuration-for-release-2 |
      | https://host:8080/people/a@b.example      |
      | http://[::1]:80/a@b                       |
      | password = form.cleaned_data["password"]  |
      | connect(password=password, port=5432)     |
      | token = next(tokens); max_tokens=4096     |
      | export API_KEY=$API_KEY                   |
      | export OPENAI_API_KEY=sk-...              |
      | Use --password to give the password       |
      | mysql -u root -p orders                   |
      | PRIMARY_KEY = "customer_id"               |
      | Basic internationalisation                |
    When I write a page for each text
    Then the count of masked credentials is 0 on each of those pages

  Scenario: A picture whose base64 looks like a key by chance is left whole
    Given a context with a megabyte of picture, in base64 that holds "/AIza" and in URL-safe base64 that holds "_sk-"
    When I write its page
    Then the summary counts 0 masked credentials
    And the page's file holds both pictures unchanged

  Scenario: Text that nearly matches, over and over, is written like any other
    A pattern that backtracked would take minutes over these.

    Given these texts, each repeated to fill 200 kB:
      | text                          |
      | "-sk-"                        |
      | "-eyJ"                        |
      | "://a:"                       |
      | "password=("                  |
      | "token=a"                     |
      | "password:\n"                 |
      | "password: ["                 |
      | "cluster_key: "               |
      | "password>"                   |
      | "password=`"                  |
      | "--a"                         |
      | "_KEY=a"                      |
      | "cookie:"                     |
      | "mysql "                      |
      | "-----BEGIN PRIVATE KEY-----" |
    When I write a page for each text
    Then each of those pages has its one decision

  Scenario Outline: The page grows with the conversation, not with the sum of its contexts: <shape>
    When I write the page of 2 runs of 30 steps in the shape "<shape>"
    And I write the page of 2 runs of 60 steps in the shape "<shape>"
    Then the page has grown by less than twice the text of the added steps

    Examples:
      | shape                      |
      | growing list               |
      | clock in the first message |
      | sliding window             |
      | request with tools         |
      | growing string             |
      | interleaved sub-agents     |
      | one message with a clock   |
      | one line with a clock      |
      | JSON as text               |
      | interleaved strings        |
      | image in every context     |
      | growing dict               |

  Scenario: In a notebook a decision is a card
    Given the laptop order, with a failure and a correction
    Then the card of decision 1 reads "Which vendor?, Acme, Initech, 40%, The lowest price, superseded"
    And the card of decision 3 reads "failed, The vendor did not answer"
    And the card of decision 4 reads "irreversible, succeeded, 4711, orders/17.pdf"

  Scenario: Recorded text stays text in a card, and a huge decision makes a small one
    Given a plan with markup in every place that holds text
    Then its cards hold that markup only as text
    And the card of a decision with a megabyte in each field is under 20 kB
