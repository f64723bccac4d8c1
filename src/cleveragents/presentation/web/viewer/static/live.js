// Gets the page's data from the viewer: contexts as they are needed, and the run's changes as they happen.
// It is the last of the run page's scripts but main.js, and shares their scope. tabs.py describes the news.

const POLL_MILLISECONDS = 400;
// A reader who steps through the rows should seldom have to wait.
const CONTEXTS_AHEAD = 50;

/** `contexts` is how many of the first rows have theirs here. */
const live = { key: "", version: "", contexts: 0, latestRequest: Promise.resolve() };

/** An address on the viewer for this plan. The page's own address has the plan and the token. */
function viewerAddress(path, more = {}) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(more)) query.set(name, value);
  return `${path}?${query}`;
}

function absorb(news) {
  if (news.whole) forgetValues();
  Object.assign(data.table, news.table);
  Object.assign(data.messages, news.messages);
  Object.assign(live, { key: news.key, version: news.version, contexts: news.contexts });
  if (news.whole || Object.keys(news.rows).length)
    setDecisions(Object.assign(news.whole ? [] : decisions.map(({ cells }) => cells), news.rows));
}

/** Requests go one at a time, since each answer builds on the one before. The bar says how the latest went. */
function askForNews(rowsWithContexts) {
  const request = live.latestRequest.then(() => ask(rowsWithContexts()));
  live.latestRequest = request.then(
    () => showState("live", "Up to date"),
    (error) => showState(error.cause ?? "lost", error.message),
  );
  return request;
}

async function ask(wanted) {
  const contexts = Math.max(wanted, live.contexts);
  const query = { key: live.key, version: live.version, contexts: contexts >= decisions.length ? "all" : contexts };
  if (wanted > live.contexts) query.more = 1;
  const request = fetch(viewerAddress("/run/changes", query), { headers: { Accept: "application/json" } });
  const response = await request.catch(() => fail("The viewer has stopped. This page no longer follows the run."));
  if (response.status === 403) fail("The viewer was restarted. Open the address that it printed.");
  if (response.status === 404) {
    if (live.version) showDeleted();
    fail("This run was deleted.", "deleted");
  }
  if (!response.ok) fail(`The run cannot be read: ${(await response.json()).error}`);
  if (response.status === 204) return;
  const news = await response.json();
  try {
    showNews(news);
  } catch (error) {
    // A page that took in only part of the news must get all of the run again.
    Object.assign(live, { key: "", version: "" });
    reportError(error);
    throw error;
  }
}

function fail(message, state) {
  throw new Error(message, { cause: state });
}

function showState(state, text) {
  // A screen reader would announce the same text again.
  if (byId("live").textContent === text) return;
  byId("live").textContent = visible(text);
  byId("live").dataset.state = state;
}

function showNews(news) {
  const hasChanged = news.header !== undefined;
  const [selected, count] = [list.selected, decisions.length];
  const wasLast = selected && (selected === list.rows.at(-1) || selected === decisions.at(-1));
  if (hasChanged) showHeader(news.header);
  absorb(news);
  if (!hasChanged) return;
  planChanged();
  countRunning();
  if (!wasLast || decisions.length <= count) return;
  const newest = list.rows.reduce((one, other) => (other.place > one.place ? other : one), selected);
  if (newest.place >= count) go(newest);
}

/** The header counts a call without a result among the unknown outcomes. Those that are running get their own total. */
function countRunning() {
  const running = decisions.filter(({ isRunning }) => isRunning).length;
  const unknown = decisions.filter(({ flags }) => flags.includes("unknown")).length;
  const total = (id, count, words) => (count ? [element("div", { id }, element("b", number(count)), ` ${words}`)] : []);
  for (const id of ["unknown-outcomes", "running"]) byId(id)?.remove();
  byId("failures")?.after(
    ...total("unknown-outcomes", unknown, unknown === 1 ? "outcome unknown" : "outcomes unknown"),
    ...total("running", running, "no result yet"),
  );
}

/** Time alone can end the wait for a result. */
function giveUpOnOldCalls() {
  if (decisions.every((decision) => !decision.isRunning || awaitsResult(decision))) return;
  decisions.forEach(setFlags);
  planChanged();
  countRunning();
}

function showDeleted() {
  for (const part of document.querySelectorAll("header :is(.facts, .badge, .totals > *), #problems, #unsettled"))
    part.remove();
  absorb({ whole: true, key: "", version: "", contexts: 0, rows: {} });
  planChanged();
}

// The header comes from the same template as the page, which has escaped all recorded text.
const ownHtml = window.trustedTypes?.createPolicy("header", { createHTML: (html) => html });

function showHeader(html) {
  const fresh = new DOMParser().parseFromString(ownHtml?.createHTML(html) ?? html, "text/html");
  const problems = fresh.getElementById("problems");
  if (problems) problems.open = byId("problems")?.open ?? true;
  // The buttons beside these stay, with their listeners and their focus.
  for (const part of ["header > .identity", "header > .totals"])
    document.querySelector(part).replaceWith(fresh.querySelector(part));
  for (const notice of [byId("problems"), byId("unsettled")]) notice?.remove();
  document.querySelector("header").after(...fresh.querySelectorAll("#problems, #unsettled"));
  document.title = `${document.querySelector("h1").textContent} · decisions`;
}

async function poll() {
  // A failure is shown in the bar, and the next poll tries again.
  if (!document.hidden) await askForNews(() => 0).catch(() => {});
  giveUpOnOldCalls();
  setTimeout(poll, POLL_MILLISECONDS);
}

source.isLive = true;
source.databaseOption = data.database;
source.fetchContexts = (decision) => {
  const needed = () => Math.min(decision ? decision.place + 1 : Infinity, decisions.length);
  if (needed() <= live.contexts) return undefined;
  return askForNews(() => (needed() <= live.contexts ? 0 : needed() + CONTEXTS_AHEAD));
};
byId("download").href = viewerAddress("/run/report");
absorb(data.live);
countRunning();
delete data.live;
byId("data").remove(); // Its text would outlast an erasure.
setTimeout(poll, POLL_MILLISECONDS);
