// Keys and clicks, and the start of the page.

function setView(view) {
  list.view = view;
  for (const button of byId("views").children) button.setAttribute("aria-pressed", button.dataset.view === view);
  refresh();
}

function step(distance) {
  const at = list.rows.indexOf(list.selected) + distance;
  go(list.rows[Math.max(Math.min(at, list.rows.length - 1), 0)]);
}

/** If a branch closed over the selected decision, the selection moves to the row that now stands for it. */
function branchesChanged() {
  let shown = list.selected;
  for (let above = shown?.parent; above; above = above.parent) if (list.collapsed.has(above)) shown = above;
  go(shown);
  arrangeList();
  drawOverview();
}

function toggleBranch(decision) {
  toggle(list.collapsed, decision);
  branchesChanged();
}

const isOpen = (decision) => isNested() && decision.children.length > 0 && !list.collapsed.has(decision);
const pageLength = () => Math.floor(byId("list").clientHeight / ROW_HEIGHT);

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
    const next = failures.find(({ place }) => place > at.place) ?? failures[0];
    if (next && list.filter && !list.filter(next)) clearFilters();
    go(next);
  },
  c: (at, { repeat }) => repeat || jump(at.supersededBy ?? at.correctedBy[0] ?? at.corrects),
  n: (at) => found && (showNextMatch() || go(list.rows[list.rows.indexOf(at) + 1] ?? list.rows[0])),
  t: () => setView(list.view === "tree" ? "timeline" : "tree"),
  "/": () => (showList(), byId("search").focus(), byId("search").select()),
  "?": () => byId("keys").showModal(),
  Escape: () => (clearFilters(), showList(), byId("list").focus()),
};

const showList = () => narrowWindow.matches && jump(list.selected, "list");

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open) return;
  if (target.matches("input") && ["Enter", "ArrowDown"].includes(key)) {
    event.preventDefault();
    return byId("list").focus();
  }
  if (target === byId("list") && key === "Enter") return jump(list.selected), focusQuietly(byId("detail"));
  if (target.matches("input, select") && key !== "Escape") return;
  // In the reading pane the arrows scroll, as they do anywhere else.
  if (target.closest("#detail, #problems") && key.length > 1 && key !== "Escape") return;
  if (!Object.hasOwn(KEYS, key) || !list.selected) return;
  event.preventDefault();
  KEYS[key](list.selected, event);
}

/** Works out again all that follows from `decisions`, and keeps the reader's place. */
function planChanged() {
  shapeTree();
  if (searchIndex) searchIndex.isStale = true;
  for (const id of sheets.keys()) if (!decisionsById.has(id)) sheets.delete(id);
  for (const total of document.querySelectorAll("[data-milliseconds]"))
    total.textContent = duration(Number(total.dataset.milliseconds));
  if (!decisions.length) {
    list.selected = undefined;
    byId("detail").replaceChildren();
    return readFilters(), drawList();
  }
  byId("strip-start").textContent = isTimed ? moment(startTime) : nameOf(decisions[0]);
  byId("strip-end").textContent = isTimed ? moment(endTime) : nameOf(decisions.at(-1));
  drawFilters();
  // A decision that was read again may be a new object, and one that was erased is gone.
  const current = (decision) => decisionsById.get(decision?.id);
  list.collapsed = new Set([...list.collapsed].map(current).filter(Boolean));
  related = current(related?.centre) && linkedTo(current(related.centre));
  const selected = current(list.selected);
  const { scrollTop } = byId("list");
  readFilters();
  if (!selected || (address.isUnknown && linkedDecision(location.hash))) return followAddress();
  drawSelected((list.selected = selected), true);
  byId("list").scrollTop = scrollTop;
  drawOverview();
}

function listen() {
  addEventListener("keydown", onKey);
  addEventListener("popstate", followAddress);
  addEventListener("click", onLinkClick);
  addEventListener("contextdrawn", () => byId("detail").querySelector("mark.current") || showMatch(list.selected));
  addEventListener("resize", () => (arrangeList(), drawOverview()));
  addEventListener("beforeprint", () => drawRows(0, list.rows.length));
  addEventListener("afterprint", drawList);
  addEventListener("themechange", drawStrip);
  byId("list").onscroll = ({ target }) => Math.abs(target.scrollTop - list.drawnAt) > 2 * ROW_HEIGHT && drawList();
  byId("list").onclick = ({ target }) => {
    const decision = decisions[target.closest(".row")?.dataset.place];
    if (!decision || target.closest("a")) return;
    if (target.closest(".twist")) toggleBranch(decision);
    else jump(decision);
  };
  byId("search").oninput = byId("type").onchange = applyFilters;
  byId("to-list").onclick = showList;
  byId("previous").onclick = KEYS.k;
  byId("next").onclick = KEYS.j;
  byId("clear").onclick = clearFilters;
  byId("views").onclick = ({ target }) => target.dataset.view && setView(target.dataset.view);
  byId("expand").onclick = () => (list.collapsed.clear(), refresh());
  byId("collapse").onclick = () => {
    // A lone root stays open: closing it would leave one row.
    list.collapsed = new Set(
      decisions.filter(({ children, parent }) => children.length && (parent || roots.length > 1)),
    );
    branchesChanged();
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
