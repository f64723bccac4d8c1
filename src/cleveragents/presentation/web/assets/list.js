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
  /** The width that the rows were measured for. */
  width: 0,
  collapsed: new Set(),
  /** The test that a decision must pass to be listed; undefined when nothing is filtered. */
  filter: undefined,
  selected: undefined,
  basis: new Set(),
  impact: new Set(),
  /** The scroll position that the rows were last drawn for. */
  drawnAt: 0,
};

function* backwards(items) {
  for (let at = items.length - 1; at >= 0; at--) yield items[at];
}

/** Works out each row's indent, and what its branch holds. */
function shapeTree() {
  // In a deep plan a line of only children is drawn straight down, or it would run off the side.
  const isDeep = decisions.some(({ depth }) => depth > 6);
  const isOnlyChild = (decision) => decision.parent?.children.length === 1;
  for (const decision of decisions) {
    decision.chained = isDeep && isOnlyChild(decision) && isOnlyChild(decision.parent);
    decision.indent = decision.parent ? decision.parent.indent + !decision.chained : 0;
    Object.assign(decision, { descendants: 0, hiddenFailures: 0, columns: undefined });
  }
  for (const { parent, descendants, hiddenFailures, flags } of backwards(decisions)) {
    if (!parent) continue;
    parent.descendants += descendants + 1;
    parent.hiddenFailures += hiddenFailures + flags.includes("failed");
  }
  byId("list").style.setProperty("--digits", String(decisions.at(-1)?.sequence).length);
}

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
  const width = (list.width = byId("list").clientWidth);
  list.tops = [0];
  for (const decision of list.rows)
    list.tops.push(list.tops.at(-1) + measureRow(decision, width) + hitHeight(decision, width));
  Object.assign(byId("rows").style, { height: `${list.tops.at(-1)}px`, paddingTop: 0 });
  const total = counted(decisions.length, "decision");
  byId("shown").textContent = list.filter ? `${number(list.rows.length)} of ${total}` : total;
  if (isSearchPartial()) byId("shown").append(" so far");
  showControl("clear", list.filter);
  for (const id of ["collapse", "expand"]) showControl(id, isNested() && roots.length < decisions.length);
}

/** A control that goes while it has the focus hands it to the list. */
function showControl(id, isShown) {
  if (!isShown && document.activeElement === byId(id)) focusQuietly(byId("list"));
  byId(id).hidden = !isShown;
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
  const rows = list.rows.slice(first, last).map((decision) => withHit(drawRow(decision, outdent), decision));
  const none = isSearchPartial() ? "No decision matches so far." : "No decision matches.";
  const empty = decisions.length ? none : "There is no decision to show.";
  if (byId("rows").contains(document.activeElement)) focusQuietly(byId("list"));
  byId("rows").style.paddingTop = `${list.tops[first]}px`;
  byId("rows").replaceChildren(...(list.rows.length ? rows : [element("p.empty", empty)]));
  byId("list").setAttribute("aria-activedescendant", `row-${list.selected?.sequence}`);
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
