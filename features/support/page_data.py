"""Unpacks the data of a plan's page without a browser, so that two pages can be compared by what they hold."""

PLACES = {"dependsOn", "usedBy", "answers"}


def rows_of_report(data):
    rows = (dict(zip(data["columns"], row, strict=False)) for row in data["rows"])
    return _unpacked(rows, {str(number): entry for number, entry in enumerate(data["table"])}, data["messages"])


def rows_of_tab(tab):
    return _unpacked((tab.rows[str(place)] for place in range(len(tab.rows))), tab.table, tab.messages)


def _unpacked(rows, table, messages):
    def content(number):
        if isinstance(entry := table[str(number)], str):
            return entry
        if entry[0] == "n":
            return entry[1]
        whole, steps = "" if entry[0] == "t" else [], iter(entry[2:])
        for step in steps:
            whole += content(entry[1])[step : step + next(steps)] if isinstance(step, int) else step
        return whole

    def value(cell):
        if not isinstance(cell, list):
            return cell
        if len(cell) != 1 or not isinstance(cell[0], int):
            return list(map(value, cell))
        found = content(cell[0])
        is_message = bool(messages.get(str(cell[0])))
        return found if isinstance(found, str) else (table[str(cell[0])][0], is_message, [*map(value, found)])

    return [{name: cell if name in PLACES else value(cell) for name, cell in row.items()} for row in rows]
