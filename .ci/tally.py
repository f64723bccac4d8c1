"""Print the failures and then one line for all the JUnit reports in a folder, given the exit status of their run."""

import sys
from pathlib import Path
from xml.etree import ElementTree

# A long log is often cut to its end, so the failures are repeated there.
FAILURES_SHOWN, CHARACTERS_SHOWN = 5, 1500

reports, status = Path(sys.argv[1]), int(sys.argv[2])
cases = [case for report in reports.glob("*/TESTS-*.xml") for case in ElementTree.parse(report).iter("testcase")]
faults = {case: fault for case in cases for fault in case if fault.tag in ("failure", "error")}
for case, fault in list(faults.items())[:FAILURES_SHOWN]:
    print(f"FAILED {case.get('classname')}: {case.get('name')}")
    print((fault.text or fault.get("message", ""))[-CHARACTERS_SHOWN:].strip(), end="\n\n")
passed = sum(case not in faults and case.find("skipped") is None for case in cases)
# A check with no test cases of its own, such as lint, still counts as one failure.
print(f"{passed} passed, {max(len(faults), int(status != 0))} failed")
