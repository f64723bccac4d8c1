// The tree and the timeline. Only the rows in view exist, so a plan's size does not slow the page.

const ROW_HEIGHT = 32;
const LINE_HEIGHT = 20;
const MOST_LINES = 12;
const SPARE_ROWS = 12;
const INDENT = 18;
const DEEPEST_INDENT = 10;

const list = {
  view: "tree",
  rows: [],
  /** Where each row begins, and then where the last one ends. */
  tops: [0],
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

const isSaidToModel = (decision) => read(decision, "speech") === "prompt";
const spoken = (decision) => read(decision, "said") ?? read(decision, "choice");
const paragraph = (text) => text.slice(0, 4000).replace(/\s+/g, " ").trim();

/** What a user said is wrapped. Rows out of view do not exist, so its lines are reckoned, erring on the long side. */
function measureRow(decision, width) {
  const text = isSaidToModel(decision) ? spoken(decision) : read(decision, "userSaid");
  if (text === undefined) return (decision.height = ROW_HEIGHT);
  const speaker = isSaidToModel(decision) ? read(decision, "question") : "user";
  decision.columns ??= paragraph(`${speaker} ${text}`).replace(/[^\0-\u10ff]/g, "xx").length;
  const branch = list.view === "timeline" ? 80 + width / 5 : Math.min(decision.indent, DEEPEST_INDENT) * INDENT;
  const marks = decision.flags.length + (read(decision, "caveats")?.length ?? 0);
  const room = Math.max(width - branch - 100 - 90 * marks, 100);
  decision.lines = Math.min(Math.ceil((decision.columns * 8.2) / room), MOST_LINES);
  return (decision.height = ROW_HEIGHT + (decision.lines - isSaidToModel(decision)) * LINE_HEIGHT);
}

/** The place of the row that lies at a height, or the number of rows if that is past the last. */
function rowAt(height) {
  let [low, high] = [0, list.rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list.tops[middle + 1] > height) high = middle;
    else low = middle + 1;
  }
  return low;
}

function arrangeList() {
  list.rows = isNested() ? treeOrder() : decisions.filter(list.filter ?? Boolean);
  const width = byId("list").clientWidth;
  list.tops = [0];
  for (const decision of list.rows) list.tops.push(list.tops.at(-1) + measureRow(decision, width));
  Object.assign(byId("rows").style, { height: `${list.tops.at(-1)}px`, paddingTop: 0 });
  const total = counted(decisions.length, "decision");
  byId("shown").textContent = list.filter ? `${number(list.rows.length)} of ${total}` : total;
  byId("clear").hidden = !list.filter;
  byId("collapse").hidden = byId("expand").hidden = !isNested() || roots.length === decisions.length;
}

function drawList() {
  const { scrollTop, clientHeight } = byId("list");
  const first = Math.max(rowAt(scrollTop) - SPARE_ROWS, 0);
  const last = rowAt(scrollTop + clientHeight) + 1 + SPARE_ROWS;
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
  byId("rows").style.paddingTop = `${list.tops[first]}px`;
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
    decision.cells.speech === undefined
      ? element("span.words", element("span.choice", drawChoice(decision, choice)), element("span.asked", marked(question)))
      : drawSpeech(decision, question),
    closed && element("span.count", `+${number(decision.descendants)}`),
    closed && decision.hiddenFailures > 0 && badge("failed", `${number(decision.hiddenFailures)} inside`),
    badges(decision),
  );
  row.classList.add(read(decision, "type"), ...[relation, decision.dimmed && "dimmed"].filter(Boolean));
  row.style.height = `${decision.height}px`;
  return row;
}

/** Who spoke and what they said, under what the user said before if that is no decision of its own. */
function drawSpeech(decision, heading) {
  const speaker = (name) => element("span.who", marked(name), " ");
  function wrapped(name, text) {
    const block = element("span.choice.wrapped", speaker(name), marked(paragraph(text)));
    block.style.webkitLineClamp = decision.lines;
    return block;
  }
  if (isSaidToModel(decision)) return element("span.speech", wrapped(heading, spoken(decision)));
  const userSaid = read(decision, "userSaid");
  const line = element("span.choice", speaker(heading), drawChoice(decision, oneLine(spoken(decision))));
  return element("span.speech", userSaid && wrapped("user", userSaid), line);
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

/** The time of day, and a bar placed along the plan's whole duration that lasts as long as the work. */
function drawTime({ place, time, began, took = 0 }) {
  const whole = endTime - startTime || 1;
  const bar = element("i");
  bar.style.left = `${100 * (isTimed ? (began - startTime) / whole : place / decisions.length)}%`;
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
  const place = list.rows.indexOf(list.selected);
  if (place < 0) return;
  const [top, bottom] = list.tops.slice(place, place + 2);
  const [above, below] = [pane.scrollTop - top, bottom - pane.scrollTop - pane.clientHeight];
  if (Math.max(above, below) > 2 * ROW_HEIGHT) pane.scrollTop = top - pane.clientHeight / 2;
  else if (above > 0) pane.scrollTop -= above;
  else if (below > 0) pane.scrollTop += below;
}
