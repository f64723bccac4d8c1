// The search box, the type and the chips, which narrow the list together.

const activeFlags = new Set();
/** The decisions that the "Linked" chip keeps, and the one that they are linked to. */
let related;
/** The search that the reader asked to have matched word by word. */
let typedApart;

function toggle(set, item) {
  if (!set.delete(item)) set.add(item);
}

const linkedTo = (centre) => ({ centre, all: new Set([centre, ...basisOf(centre), ...impactOf(centre)]) });

/** Works out `list.filter` from the controls. */
function readFilters() {
  const [typed, type] = [byId("search").value.trim(), byId("type").value];
  if (typed && (!searchIndex || searchIndex.isStale)) startIndex(onIndexGrown);
  // An index of an earlier plan is no longer needed, and may hold text that was erased since.
  else if (searchIndex?.isStale) searchIndex = undefined;
  found = typed ? search(typed, typed === typedApart) : undefined;
  sought = found?.pattern ?? null;
  const tests = [
    found && ((decision) => found.hits.has(decision)),
    type && ((decision) => read(decision, "type") === type),
    activeFlags.size && ((decision) => decision.flags.some((flag) => activeFlags.has(flag))),
    related && ((decision) => related.all.has(decision)),
  ].filter(Boolean);
  list.filter = tests.length ? (decision) => tests.every((test) => test(decision)) : undefined;
  for (const button of byId("filters").children) {
    const { flag } = button.dataset;
    button.setAttribute("aria-pressed", flag ? activeFlags.has(flag) : Boolean(related));
  }
  drawSearchNote(typed);
  arrangeList();
}

function applyFilters() {
  if (!list.selected) return;
  const before = String(sought);
  readFilters();
  if (list.filter && list.rows.length && !list.filter(list.selected)) return go(list.rows[0]);
  const isNewSearch = String(sought) !== before;
  select(list.selected, { asLeft: !(sought && isNewSearch) });
}

/** Hits that come late move the selection only if the reader is still waiting for the first. */
function onIndexGrown() {
  if (!found || !list.selected) return;
  if (!list.rows.length) {
    sought = null;
    return applyFilters();
  }
  readFilters();
  drawSelected(list.selected, true);
  drawOverview();
}

function clearFilters() {
  byId("search").value = byId("type").value = "";
  activeFlags.clear();
  related = undefined;
  applyFilters();
}

/** Says if the search is not complete, and whether it matched a line or separate words. */
function drawSearchNote(typed) {
  const note = byId("search-note");
  const hadFocus = note.contains(document.activeElement);
  function offer(label, apart) {
    return element("button.link", { onclick: () => ((typedApart = apart), applyFilters()) }, label);
  }
  const retry = () => ((searchIndex.isStale = true), applyFilters());
  let content;
  if (isSearchPartial()) {
    content =
      searchIndex.state === "failed"
        ? drawLoadFailure("What the model saw could not be loaded, so it is not searched.", searchIndex.error, retry)
        : element("p.quiet", { role: "status" }, "Loading what the model saw, to search that too…");
  } else if (found?.isLine) {
    content = element("p.quiet", "Found as a line. ", offer("Find the words apart", typed));
  } else if (found?.isApart && found.lines) {
    content = element("p.quiet", "The words, in any place and order. ", offer("Find them as a line", undefined));
  } else if (found?.isApart && found.hits.size) {
    content = element("p.quiet", "No decision has this as a line. These have all its words.");
  }
  note.replaceChildren(content ?? "");
  if (hadFocus) focusQuietly(note.querySelector("button") ?? byId("list"));
}

/** Offers the types and marks that the plan has. A control that is already there stays, and so keeps the focus. */
function drawFilters() {
  const types = new Map(decisions.map((decision) => [read(decision, "type"), decision]));
  for (const { value } of byId("type").options) types.delete(value);
  for (const [value, example] of types) byId("type").append(element("option", { value }, typeName(example)));

  let last;
  function chip(name, attributes, change, ...label) {
    let button = byId("filters").querySelector(`.chip.${name}`);
    if (!button) {
      const onclick = () => (change(), applyFilters());
      button = element(`button.chip.${name}`, { ...attributes, "aria-pressed": false, onclick }, icon(name), label);
      if (last) last.after(button);
      else byId("filters").prepend(button);
    }
    return (last = button);
  }
  for (const [flag, { label }] of Object.entries(FLAGS)) {
    const count = decisions.filter(({ flags }) => flags.includes(flag)).length;
    if (!count && !byId("filters").querySelector(`.chip.${flag}`)) continue;
    const button = chip(flag, { "data-flag": flag }, () => toggle(activeFlags, flag), label, element("b"));
    button.lastChild.textContent = number(count);
    button.hidden = !count && !activeFlags.has(flag);
  }
  const narrow = () => (related = related ? undefined : linkedTo(list.selected));
  chip("related", { title: "Only the selected decision, what it rests on and what rests on it" }, narrow, "Linked");
}
