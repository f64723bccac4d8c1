// The tree and the timeline. Only the rows in view exist, so a plan's size does not slow the page.

const ROW_HEIGHT = 32;
const SPARE_ROWS = 12;
const INDENT = 18;
const DEEPEST_INDENT = 10;

const list = {
  view: "tree",
  rows: [],
  collapsed: new Set(),
  /** The test that a decision must pass to be listed; undefined when nothing is filtered. */
  filter: undefined,
  selected: undefined,
  basis: new Set(),
  impact: new Set(),
  /** The scroll position that the rows were last drawn for. */
  drawnAt: 0,
};

// In a deep plan a line of only children is drawn straight down, or it would run off the side.
const isDeep = decisions.some(({ depth }) => depth > 6);
const isOnlyChild = (decision) => decision.parent?.children.length === 1;
for (const decision of decisions) {
  decision.chained = isDeep && isOnlyChild(decision) && isOnlyChild(decision.parent);
  decision.indent = decision.parent ? decision.parent.indent + !decision.chained : 0;
  decision.descendants = 0;
  decision.hiddenFailures = 0;
}
for (const { parent, descendants, hiddenFailures, flags } of backwards(decisions)) {
  if (!parent) continue;
  parent.descendants += descendants + 1;
  parent.hiddenFailures += hiddenFailures + flags.includes("failed");
}

function* backwards(items) {
  for (let at = items.length - 1; at >= 0; at--) yield items[at];
}

byId("list").style.setProperty("--digits", String(decisions.at(-1)?.sequence).length);

const isNested = () => list.view === "tree" && !list.filter;

function treeOrder() {
  const [rows, waiting] = [[], [...backwards(roots)]];
  while (waiting.length) {
    const decision = waiting.pop();
    rows.push(decision);
    if (!list.collapsed.has(decision)) for (const child of backwards(decision.children)) waiting.push(child);
  }
  return rows;
}

function arrangeList() {
  list.rows = isNested() ? treeOrder() : decisions.filter(list.filter ?? Boolean);
  Object.assign(byId("rows").style, { height: `${list.rows.length * ROW_HEIGHT}px`, paddingTop: 0 });
  const total = counted(decisions.length, "decision");
  byId("shown").textContent = list.filter ? `${number(list.rows.length)} of ${total}` : total;
  byId("clear").hidden = !list.filter;
  byId("collapse").hidden = byId("expand").hidden = !isNested() || roots.length === decisions.length;
}

function drawList() {
  const { scrollTop, clientHeight } = byId("list");
  const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
  const last = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
  drawRows(first, last);
  list.drawnAt = scrollTop;
}

function drawRows(first, last) {
  // Far down a deep tree, the indent that all rows in view share is left out.
  const inView = list.rows.slice(first && first + SPARE_ROWS, last - SPARE_ROWS);
  const shallowest = inView.reduce((least, { indent }) => Math.min(least, indent), Infinity);
  const outdent = shallowest > DEEPEST_INDENT / 2 ? shallowest - (shallowest % 2) : 0;
  const rows = list.rows.slice(first, last).map((decision) => drawRow(decision, outdent));
  const empty = decisions.length ? "No decision matches." : "There is no decision to show.";
  byId("rows").style.paddingTop = `${first * ROW_HEIGHT}px`;
  byId("rows").replaceChildren(...(list.rows.length ? rows : [element("p.empty", empty)]));
  byId("list").setAttribute("aria-activedescendant", `row-${list.selected?.sequence}`);
}

function drawRow(decision, outdent) {
  const relation = ["basis", "impact"].find((name) => list[name].has(decision));
  const opens = isNested() && decision.children.length > 0;
  const closed = opens && list.collapsed.has(decision);
  const [question, choice] = ["question", "choice"].map((column) => oneLine(read(decision, column)));
  const row = element(
    "div.row",
    {
      id: `row-${decision.sequence}`,
      role: "treeitem",
      "data-place": decision.place,
      "aria-level": isNested() ? decision.depth + 1 : 1,
      "aria-selected": decision === list.selected,
      "aria-expanded": opens ? !closed : undefined,
      title: visible(`${question}\n${choice}`),
    },
    element("span.relation", relation && icon(relation)),
    element("span.number", String(decision.sequence)),
    list.view === "timeline" ? drawTime(decision) : isNested() && drawBranch(decision, opens, outdent),
    element(
      "span.words",
      element("span.choice", drawChoice(decision, choice)),
      element("span.asked", marked(question)),
    ),
    closed && element("span.count", `+${number(decision.descendants)}`),
    closed && decision.hiddenFailures > 0 && badge("failed", `${number(decision.hiddenFailures)} inside`),
    badges(decision),
  );
  row.classList.add(read(decision, "type"), ...[relation, decision.dimmed && "dimmed"].filter(Boolean));
  return row;
}

/** A tool's name stands out from its arguments. */
function drawChoice(decision, choice) {
  const call = read(decision, "type") === "tool_invocation" && choice.match(/^([\w.-]+)(\(.*)?$/);
  return call ? [element("b", marked(call[1])), marked(call[2] ?? "")] : marked(choice);
}

function drawBranch(decision, opens, outdent) {
  const indent = Math.max(decision.indent - outdent, 0);
  const guides = element("span.guides");
  guides.style.width = `${Math.min(indent, DEEPEST_INDENT) * INDENT}px`;
  return [
    guides,
    indent > DEEPEST_INDENT && element("span.count", `level ${number(decision.depth + 1)}`),
    element(opens ? "span.twist" : "span.leaf", opens && icon(decision.chained ? "chain" : "open")),
  ];
}

/** The time of day, and a bar placed along the plan's whole duration that lasts until the outcome. */
function drawTime({ place, time, took = 0 }) {
  const whole = endTime - startTime || 1;
  const bar = element("i");
  bar.style.left = `${100 * (isTimed ? (time - startTime) / whole : place / decisions.length)}%`;
  bar.style.width = `${(100 * took) / whole}%`;
  if (!isTimed) return element("span.track", bar);
  const title = `${duration(time - startTime)} after the start`;
  return [
    element("time", whole < 60_000 ? `+${duration(time - startTime)}` : clock(time)),
    element("span.track", { title }, bar),
  ];
}

function scrollToSelected() {
  const pane = byId("list");
  const top = list.rows.indexOf(list.selected) * ROW_HEIGHT;
  const [above, below] = [pane.scrollTop - top, top + ROW_HEIGHT - pane.scrollTop - pane.clientHeight];
  if (top < 0) return;
  if (Math.max(above, below) > 2 * ROW_HEIGHT) pane.scrollTop = top - pane.clientHeight / 2;
  else if (above > 0) pane.scrollTop -= above;
  else if (below > 0) pane.scrollTop += below;
}
