*** Settings ***
Documentation       Every command, as a person runs it from the installed wheel.

Library             String
Resource            common.resource

Suite Setup         Record The Demo


*** Test Cases ***
The demo redoes only what depended on the correction
    ${rerun} =    Fetch From Right    ${DEMO}    3. You correct
    Should Contain    ${rerun}    reused${SPACE * 2}vendor, email
    Should Contain    ${rerun}    from Globex
    Should Contain X Times    ${DEMO}    sent to the team    1

The commands that the demo suggests work as printed
    ${suggested} =    Get Regexp Matches    ${DEMO}    (?m)^ +(cleveragents .*)$    1
    Length Should Be    ${suggested}    4
    ${script} =    Catenate    SEPARATOR=\n    @{suggested}
    ${result} =    Run Program    sh    -ec    ${script}
    Should Contain    ${result.stdout}    Acme is out of stock
    Should Contain    ${result.stdout}    2 decisions rest on demo:5
    Should Contain    ${result.stdout}    + Globex
    File Should Not Be Empty    ${SCRATCH}/demo.html

A second demo keeps the first
    Copy The Database
    Cleveragents    demo    --db    copy.db
    ${plans} =    Cleveragents    --db    copy.db    plans
    Should Match Regexp    ${plans}    (?m) 8 +demo\n.* 8 +demo-2$

Browsing
    ${log} =    Cleveragents    log    demo
    Should Contain X Times    ${log}    →    8
    ${tree} =    Cleveragents    tree    demo
    Should Contain    ${DEMO}    ${tree}
    ${shown} =    Cleveragents    show    demo:0
    Should Contain    ${shown}    Initech
    ${found} =    Cleveragents    search    globex    --plan    demo
    Should Contain    ${found}    demo:5

The raw context is exactly what was hashed
    Run Program    cleveragents    context    demo:4    --raw    stdout=${SCRATCH}/raw.json
    ${digest} =    Evaluate    hashlib.sha256(pathlib.Path($SCRATCH, "raw.json").read_bytes()).hexdigest()
    ${shown} =    Cleveragents    show    demo:4    --json
    Should Contain    ${shown}    "hot_context_hash":"sha256:${digest}"

Following shows what another process records
    Copy The Database
    VAR    ${followed}    ${SCRATCH}/followed.txt
    Start Process    cleveragents    log    demo    --follow    --db    copy.db    cwd=${SCRATCH}    stdout=${followed}
    Wait Until Keyword Succeeds    60s    0.2s    File Should Hold    ${followed}    \#7
    Cleveragents    correct    demo:7    Rail    --reason    Cheaper    --yes    --db    copy.db
    Wait Until Keyword Succeeds    60s    0.2s    File Should Hold    ${followed}    Rail [corrects #7]
    File Should Hold    ${followed}    Air [superseded by #8]
    Send Signal To Process    INT
    ${result} =    Wait For Process    timeout=60s
    Should Be Equal As Integers    ${result.rc}    130
    Should Be Empty    ${result.stderr}
    [Teardown]    Terminate All Processes

A question waits until it is answered
    ${stopped} =    Run Program    python    ${CURDIR}/ask_for_approval.py    asking.db    rc=1
    Should Contain    ${stopped.stderr}    WaitingError
    ${waiting} =    Cleveragents    waiting    --db    asking.db
    Should Match Regexp    ${waiting}    (?s)order:0 Approve the payment\\?.*amount: 1200.*approve.*reject
    Run Program    cleveragents    answer    order:0    maybe    --db    asking.db    rc=1
    Cleveragents    answer    order:0    approve    --actor    finance    --db    asking.db
    ${resumed} =    Run Program    python    ${CURDIR}/ask_for_approval.py    asking.db
    Should Be Equal    ${resumed.stdout}    finance said approve

Erasing asks first
    Copy The Database
    ${unasked} =    Run Program    sh    -c    cleveragents delete demo:1 --db copy.db < /dev/null    rc=1
    Should Contain    ${unasked.stderr}    Pass --yes
    Run Program    cleveragents    delete    demo:1    --db    copy.db    stdin=y\n
    ${erased} =    Cleveragents    delete    --plan    demo    --yes    --db    copy.db
    Should Contain    ${erased}    Erased 7 decisions

Pruning takes only idle plans
    Copy The Database
    ${kept} =    Cleveragents    prune    --older-than    30d    --yes    --db    copy.db
    Should Contain    ${kept}    No plan has been idle
    ${erased} =    Cleveragents    prune    --older-than    0s    --yes    --db    copy.db
    Should Contain    ${erased}    Erased 1 plan

An export carries the head to another database, and a cut one fails
    ${head} =    Cleveragents    head    demo
    Cleveragents    export    demo    -o    demo.jsonl
    Cleveragents    verify    demo.jsonl    --head    ${head}    --db    absent.db
    Cleveragents    import    demo.jsonl    --db    moved.db
    ${verdict} =    Cleveragents    verify    demo    --head    ${head}    --db    moved.db
    Should Contain    ${verdict}    ${head}
    Run Program    sh    -c    sed 3d demo.jsonl > cut.jsonl
    ${cut} =    Run Program    cleveragents    verify    cut.jsonl    rc=1
    Should Contain    ${cut.stdout}    FAILED

A chat imports once, past a broken file, and exports as ATIF
    Create File    ${SCRATCH}/chat.json    [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    Create File    ${SCRATCH}/broken.json    [{"role":
    ${first} =    Run Program    cleveragents    import    broken.json    chat.json    --db    chats.db    rc=1
    Should Contain    ${first.stderr}    broken.json
    Should Contain    ${first.stdout}    added 2 decisions
    ${again} =    Cleveragents    import    chat.json    --db    chats.db    --json
    VAR    ${run}    ${{ json.loads($again)[0] }}
    Should Be Equal As Integers    ${run}[added]    0
    Cleveragents    export    ${run}[plan_id]    -o    atif.json    --format    atif    --db    chats.db
    File Should Hold    ${SCRATCH}/atif.json    ATIF-v1.8

Reading creates no database
    ${result} =    Run Program    cleveragents    plans    env:CLEVERAGENTS_DATABASE_URL=absent.db    rc=1
    Should Match Regexp    ${result.stderr}    \\AError: .*absent\\.db.*\\Z
    File Should Not Exist    ${SCRATCH}/absent.db

A closed pipe is not an error to report
    ${result} =    Run Program    sh    -c    cleveragents log demo | true
    Should Be Empty    ${result.stderr}

Help loads no database code
    ${result} =    Run Program    python    -X    importtime    -m    cleveragents    --help    stderr=${SCRATCH}/imports.txt
    Should Contain    ${result.stdout}    Commands:
    Should Contain    ${result.stderr}    cleveragents.presentation.cli.browse
    Should Not Contain Any    ${result.stderr}    sqlalchemy    alembic    sqlite3    psycopg    pydantic    cleveragents.domain.models


*** Keywords ***
Record The Demo
    Enter Scratch Folder
    ${output} =    Cleveragents    demo
    VAR    ${DEMO}    ${output}    scope=SUITE

Cleveragents
    [Arguments]    @{arguments}
    ${result} =    Run Program    cleveragents    @{arguments}
    RETURN    ${result.stdout}

Copy The Database
    Remove Files    ${SCRATCH}/copy.db*
    Copy File    ${SCRATCH}/decisions.db    ${SCRATCH}/copy.db

File Should Hold
    [Arguments]    ${path}    ${text}
    ${content} =    Get File    ${path}
    Should Contain    ${content}    ${text}
