// The selected decision, and the address and history that follow it.

// reading.css knows this width.
const narrowWindow = matchMedia("screen and (max-width: 860px)");
// Browsers refuse a page that rewrites its address as fast as a held key repeats.
const ADDRESS_PAUSE = 120;
const SHEETS_KEPT = 20;

const address = {
  /** Whether the newest entry of the history was made by walking, so that the next step may replace it. */
  walking: false,
  timer: undefined,
  isBehind: false,
  /** Whether the address names a decision that is not on the page. */
  isUnknown: false,
};
/** The reading pane as it was left, by the ids of the last few decisions. */
const sheets = new Map();

/** With `asLeft`, the decision is drawn with all that the reader had opened in it, and scrolled as it was. */
function select(decision, { asLeft = false } = {}) {
  if (!decision) return;
  drawSelected(decision, asLeft);
  for (let above = decision.parent; above; above = above.parent) list.collapsed.delete(above);
  refresh();
}

function drawSelected(decision, asLeft) {
  const pane = byId("detail");
  const focused = document.activeElement;
  const hadFocus = pane.contains(focused);
  const { anchorNode, anchorOffset, focusNode, focusOffset } = getSelection();
  if (list.selected) {
    sheets.delete(list.selected.id);
    sheets.set(list.selected.id, { sheet: pane.firstChild, scrollTop: pane.scrollTop });
  }
  const left = asLeft && sheets.get(decision.id);
  if (sheets.size > SHEETS_KEPT) sheets.delete(sheets.keys().next().value);

  Object.assign(list, { selected: decision, basis: basisOf(decision), impact: impactOf(decision) });
  drawDetail(decision, list.basis, list.impact);
  if (address.isUnknown)
    pane.firstChild.prepend(element("p.notice.unsure", "The link names a decision that is not on this page."));
  const twins = left ? reopen(left.sheet, pane.firstChild) : new Map();
  if (left) pane.scrollTop = left.scrollTop;
  else showMatch(decision);

  if (hadFocus) focusQuietly(twins.get(focused) ?? pane);
  twins.get(left?.sheet?.querySelector("mark.current"))?.classList.add("current");
  const isSame = (node) => twins.has(node) && twins.get(node).isEqualNode(node);
  if (isSame(anchorNode) && isSame(focusNode) && !(anchorNode === focusNode && anchorOffset === focusOffset))
    getSelection().setBaseAndExtent(twins.get(anchorNode), anchorOffset, twins.get(focusNode), focusOffset);
}

function refresh() {
  arrangeList();
  scrollToSelected();
  drawOverview();
}

function drawOverview() {
  drawList();
  drawStrip();
  const place = list.rows.indexOf(list.selected);
  byId("position").textContent = place < 0 ? "" : `${number(place + 1)} of ${number(list.rows.length)}`;
  byId("to-list").textContent = list.filter ? "‹ Matches" : "‹ All decisions";
}

/** A narrow window shows either the "list" or the "decision". */
function showPane(pane) {
  if (pane === document.body.dataset.pane) return;
  const isFirst = document.body.dataset.pane === undefined;
  document.body.dataset.pane = pane;
  if (narrowWindow.matches && !isFirst) focusQuietly(byId(pane === "list" ? "list" : "detail"));
}

function writeAddress(method) {
  history[method]({ pane: document.body.dataset.pane }, "", `#${list.selected.id}`);
  address.isBehind = false;
}

function catchUp() {
  clearTimeout(address.timer);
  address.timer = undefined;
  if (!address.isBehind) return;
  writeAddress("replaceState");
  address.timer = setTimeout(catchUp, ADDRESS_PAUSE);
}

/** Goes to a decision as a link does: Back returns from it. */
function jump(decision, pane = "decision") {
  if (!decision || decision.erased) return;
  catchUp();
  const isHere = decision === list.selected && !address.isUnknown;
  const isNewScreen = !isHere || (narrowWindow.matches && pane !== document.body.dataset.pane);
  address.walking = address.isUnknown = false;
  if (list.filter && !list.filter(decision) && !isHere) clearFilters();
  showPane(pane);
  select(decision, { asLeft: isHere });
  if (isHere && pane === "decision") showMatch(decision);
  writeAddress(isNewScreen ? "pushState" : "replaceState");
}

/** Goes to a decision in passing. A whole walk is one entry of the history, so Back returns to where it began. */
function go(decision) {
  if (!decision || decision === list.selected) return;
  address.isUnknown = false;
  select(decision);
  if (!address.walking) writeAddress("pushState");
  else address.isBehind = true;
  address.walking = true;
  if (address.timer === undefined) catchUp();
}

/** An address holds a decision's id or its number, and without either it means the first. */
function linkedDecision(hash) {
  const name = hash.slice(1);
  if (!name) return decisions[0];
  return decisionsById.get(name) ?? decisions.find(({ sequence }) => String(sequence) === name);
}

/** Shows what the address says, after the page opened or the reader moved through the history. */
function followAddress() {
  const decision = linkedDecision(location.hash);
  Object.assign(address, { walking: false, isBehind: false, isUnknown: !decision });
  const shown = decision ?? decisions[0];
  if (!shown) return;
  const isReturn = history.state !== null;
  // Coming back to the list of a narrow window keeps its search, even if that does not list the decision.
  const pane = history.state?.pane ?? (location.hash ? "decision" : "list");
  if (list.filter && !list.filter(shown) && !(narrowWindow.matches && pane === "list")) clearFilters();
  showPane(pane);
  select(shown, { asLeft: isReturn });
  history.replaceState({ pane }, "");
}

/** A link within the page goes through `jump`, unless the reader wants it in another tab. */
function onLinkClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const decision = linkedDecision(link.getAttribute("href"));
  if (!decision) return;
  event.preventDefault();
  jump(decision);
}
