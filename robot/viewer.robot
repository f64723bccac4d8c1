*** Settings ***
Documentation       The viewer, as a person starts it from the installed wheel.

Resource            common.resource

Test Setup          Enter Scratch Folder
Test Teardown       Terminate All Processes    kill=True


*** Test Cases ***
The viewer serves the list and a run until Ctrl-C
    Run Program    cleveragents    demo
    ${viewer} =    Start Process    cleveragents    ui    --no-browser    --port    0
    ...    cwd=${SCRATCH}    stdout=${SCRATCH}/address
    Wait Until Keyword Succeeds    2 minutes    0.1 s    File Should Not Be Empty    ${SCRATCH}/address
    ${address} =    Get File    ${SCRATCH}/address
    ${list} =    Get Page    ${address.strip()}
    Should Contain    ${list}    demo
    ${run} =    Get Page    ${address.strip().replace("/?", "/run?plan=demo&")}
    Should Contain    ${run}    Download report
    Send Signal To Process    INT    ${viewer}
    ${result} =    Wait For Process    ${viewer}    timeout=1 minute    on_timeout=kill
    Should Be Equal As Integers    ${result.rc}    0    ${result.stderr}


*** Keywords ***
Get Page
    [Arguments]    ${address}
    ${opener} =    Evaluate    urllib.request.build_opener(urllib.request.ProxyHandler({}))    modules=urllib.request
    RETURN    ${{ $opener.open($address, timeout=60).read().decode() }}
