// Selection, filters, keys and links.

const activeFlags = new Set();
let related;

function select(decision) {
  if (!decision) return;
  Object.assign(list, { selected: decision, basis: basisOf(decision), impact: impactOf(decision) });
  for (let above = decision.parent; above; above = above.parent) list.collapsed.delete(above);
  drawDetail(decision, list.basis, list.impact);
  refresh();
}

function refresh() {
  arrangeList();
  scrollToSelected();
  drawList();
  drawStrip();
}

/** Select, and put the decision's link in the address bar without adding to the history. */
function go(decision) {
  if (!decision) return;
  select(decision);
  history.replaceState(null, "", `#${decision.id}`);
}

/** A link holds a decision's id or its number. */
function followLink() {
  const name = location.hash.slice(1);
  const decision = decisionsById.get(name) ?? decisions.find(({ sequence }) => String(sequence) === name);
  if (decision && list.filter && !list.filter(decision)) clearFilters();
  select(decision ?? list.selected ?? decisions[0]);
  if (name && !decision) {
    byId("detail").firstChild?.prepend(
      element("p.notice.unsure", "The link names a decision that is not on this page."),
    );
  }
}

function applyFilters() {
  const typed = byId("search").value.split(/\s+/).filter(Boolean);
  const [words, type] = [typed.map(fold), byId("type").value];
  const literal = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  sought = typed.length ? new RegExp(`(${typed.map(literal).join("|")})`, "i") : null;
  const tests = [
    words.length && ((decision) => matches(decision, words)),
    type && ((decision) => read(decision, "type") === type),
    activeFlags.size && ((decision) => decision.flags.some((flag) => activeFlags.has(flag))),
    related && ((decision) => related.has(decision)),
  ].filter(Boolean);
  list.filter = tests.length ? (decision) => tests.every((test) => test(decision)) : undefined;
  for (const button of byId("filters").children) {
    const { flag } = button.dataset;
    button.setAttribute("aria-pressed", flag ? activeFlags.has(flag) : Boolean(related));
  }
  arrangeList();
  if (list.filter && list.rows.length && !list.filter(list.selected)) go(list.rows[0]);
  else select(list.selected);
}

function clearFilters() {
  byId("search").value = byId("type").value = "";
  activeFlags.clear();
  related = undefined;
  applyFilters();
}

function toggle(set, item) {
  if (!set.delete(item)) set.add(item);
}

function addFilters() {
  const types = new Map(decisions.map((decision) => [read(decision, "type"), decision]));
  for (const [value, example] of types) byId("type").append(element("option", { value }, typeName(example)));
  function add(name, attributes, change, ...label) {
    const onclick = () => (change(), applyFilters());
    byId("filters").append(
      element(`button.chip.${name}`, { ...attributes, "aria-pressed": false, onclick }, icon(name), label),
    );
  }
  for (const [flag, { label }] of Object.entries(FLAGS)) {
    const count = decisions.filter(({ flags }) => flags.includes(flag)).length;
    if (count) add(flag, { "data-flag": flag }, () => toggle(activeFlags, flag), label, element("b", number(count)));
  }
  const narrow = () => (related = related ? undefined : new Set([list.selected, ...list.basis, ...list.impact]));
  add("related", { title: "Only the selected decision, what it rests on and what rests on it" }, narrow, "Linked");
}

function setView(view) {
  list.view = view;
  for (const button of byId("views").children) button.setAttribute("aria-pressed", button.dataset.view === view);
  refresh();
}

function step(distance) {
  const at = list.rows.indexOf(list.selected) + distance;
  go(list.rows[Math.max(Math.min(at, list.rows.length - 1), 0)]);
}

function toggleBranch(decision) {
  toggle(list.collapsed, decision);
  arrangeList();
  drawList();
}

const isOpen = (decision) => isNested() && decision.children.length > 0 && !list.collapsed.has(decision);
const pageLength = () => Math.floor(byId("list").clientHeight / ROW_HEIGHT);

function jump(decision) {
  if (decision && !decision.erased) location.hash = decision.id;
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(pageLength()),
  PageUp: () => step(-pageLength()),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  ArrowRight: (at) => isNested() && (list.collapsed.has(at) ? toggleBranch(at) : go(at.children[0])),
  ArrowLeft: (at) => isNested() && (isOpen(at) ? toggleBranch(at) : go(at.parent)),
  f: (at) => {
    const failures = decisions.filter(({ flags }) => flags.includes("failed"));
    jump(failures.find(({ place }) => place > at.place) ?? failures[0]);
  },
  c: (at) => jump(at.supersededBy ?? at.correctedBy[0] ?? at.corrects),
  t: () => setView(list.view === "tree" ? "timeline" : "tree"),
  "/": () => byId("search").select(),
  "?": () => byId("keys").showModal(),
  Escape: () => (clearFilters(), byId("list").focus()),
};

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open) return;
  if (target.matches("input") && ["Enter", "ArrowDown"].includes(key)) {
    event.preventDefault();
    return byId("list").focus();
  }
  if (target.matches("input, select") && key !== "Escape") return;
  // In the reading pane the arrows scroll, as they do anywhere else.
  if (target.closest("#detail") && key.length > 1 && key !== "Escape") return;
  if (!Object.hasOwn(KEYS, key) || !list.selected) return;
  event.preventDefault();
  KEYS[key](list.selected);
}

/** Works out again all that follows from `decisions`, and keeps the reader's place. */
function planChanged() {
  shapeTree();
  searchIndex = undefined;
  if (isTimed) totalTime.textContent = duration(Number(totalTime.dataset.milliseconds));
  if (!decisions.length) return arrangeList(), drawList();
  byId("strip-start").textContent = isTimed ? moment(startTime) : nameOf(decisions[0]);
  byId("strip-end").textContent = isTimed ? moment(endTime) : nameOf(decisions.at(-1));
  byId("filters").replaceChildren();
  byId("type").length = 1;
  addFilters();
  followLink();
}

function listen() {
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followLink);
  addEventListener("resize", () => (arrangeList(), drawList(), drawStrip()));
  addEventListener("beforeprint", () => drawRows(0, list.rows.length));
  addEventListener("afterprint", drawList);
  addEventListener("themechange", drawStrip);
  byId("list").onscroll = ({ target }) => Math.abs(target.scrollTop - list.drawnAt) > 2 * ROW_HEIGHT && drawList();
  byId("list").onclick = ({ target }) => {
    const decision = decisions[target.closest(".row")?.dataset.place];
    if (!decision || target.closest("a")) return;
    if (target.closest(".twist")) toggleBranch(decision);
    else go(decision);
  };
  byId("search").oninput = byId("type").onchange = applyFilters;
  byId("clear").onclick = clearFilters;
  byId("views").onclick = ({ target }) => target.dataset.view && setView(target.dataset.view);
  byId("expand").onclick = () => (list.collapsed.clear(), refresh());
  byId("collapse").onclick = () => {
    // A lone root stays open: closing it would leave one row.
    list.collapsed = new Set(
      decisions.filter(({ children, parent }) => children.length && (parent || roots.length > 1)),
    );
    refresh();
  };
  strip.onclick = (event) => jump(decisionAt(event));
  strip.onpointerleave = () => byId("strip-hint").replaceChildren();
  strip.onpointermove = (event) => {
    const decision = decisionAt(event);
    if (decision) byId("strip-hint").textContent = visible(`${nameOf(decision)}  ${oneLine(read(decision, "choice"))}`);
  };
}

byId("help").onclick = KEYS["?"];
byId("close-keys").onclick = () => byId("keys").close();
addLegend();
listen();
planChanged();
