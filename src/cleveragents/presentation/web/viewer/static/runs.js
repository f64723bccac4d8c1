// The list of runs: fetches what the page did not wait for, and keeps the two runs that are ticked.

const byId = (id) => document.getElementById(id);
const PICKED = "cleveragents-picked";

/** An element of the page at this address. The policy lets no script parse HTML, so the browser does. */
function load(address, selector) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.responseType = "document";
    request.onload = () => {
      const found = request.status === 200 && request.response.querySelector(selector);
      if (found) resolve(found);
      else reject(new Error(request.response?.getElementById("message")?.textContent ?? "the viewer refused"));
    };
    request.onerror = () => reject(new Error("the viewer does not answer"));
    request.send();
  });
}

async function loadCharts(source) {
  const waiting = byId("charts");
  try {
    waiting.replaceWith(await load(source, "#charts"));
  } catch (error) {
    const caption = waiting.querySelector(".caption");
    caption.textContent = `The charts cannot be shown: ${error.message}.`;
    caption.classList.add("error");
    caption.role = "alert";
    return waiting.removeAttribute("aria-busy");
  }
  byId("chart-all")?.addEventListener("click", async ({ target }) => {
    target.disabled = true;
    target.textContent = "Adding up…";
    await loadCharts(target.dataset.source);
    byId("charts").querySelector("summary")?.focus();
  });
  for (const bars of document.querySelectorAll(".bars")) {
    const readout = bars.parentElement.querySelector(".readout");
    bars.onpointerleave = () => readout.replaceChildren();
    bars.onpointerover = ({ target }) => {
      const bar = target.closest("a")?.dataset;
      if (bar) readout.textContent = `${bar.period}: ${bar.words}`;
    };
  }
}

/** Takes the next row that waits for its texts, until none is left. */
async function loadRows(waiting) {
  for (let row; (row = waiting.shift()); ) {
    try {
      const whole = await load(row.dataset.source, "tr");
      const focused = row.contains(document.activeElement) && document.activeElement.closest("td, th");
      row.replaceWith(whole);
      if (focused) whole.cells[focused.cellIndex].querySelector("a, input")?.focus({ preventScroll: true });
      showPicked();
    } catch (error) {
      row.querySelector(".open").textContent = `This run cannot be read: ${error.message}.`;
      row.removeAttribute("aria-busy");
    }
  }
}

// The ticks outlast a change of page or filter, so that any two runs can be compared.
let picked = [];

function recallPicked() {
  try {
    const kept = JSON.parse(sessionStorage.getItem(PICKED));
    picked = kept?.token === byId("picked").elements.token.value ? kept.picked : [];
  } catch {
    // The browser forbids storage, so the ticks last as long as this page.
  }
  showPicked();
}

function pick(runs) {
  picked = runs.slice(-2);
  showPicked();
  try {
    sessionStorage.setItem(PICKED, JSON.stringify({ token: byId("picked").elements.token.value, picked }));
  } catch {
    // As in recallPicked.
  }
}

function showPicked() {
  for (const row of byId("runs").tBodies[0].rows) {
    const run = picked.find(({ id }) => id === row.dataset.run);
    row.querySelector("input").checked = Boolean(run);
    if (run) run.name = row.querySelector(".name")?.textContent ?? run.name;
  }
  const [first, second] = picked.map(({ name }) => name);
  const words = second ? `${first} and ${second}` : first ? `${first}: tick one more.` : "Tick two runs to compare them.";
  if (byId("picked-names").textContent !== words) byId("picked-names").textContent = words;
  byId("picked").querySelector(".primary").hidden = !second;
  byId("picked").querySelector(".link").hidden = !first;
}

function listenToRuns() {
  byId("runs").onchange = ({ target }) => {
    const id = target.closest("tr").dataset.run;
    const others = picked.filter((run) => run.id !== id);
    pick(target.checked ? [...others, { id, name: "A run" }] : others);
  };
  byId("picked").onreset = () => pick([]);
  byId("picked").onsubmit = (event) => {
    event.preventDefault();
    const [first, second] = picked.map(({ id }) => decodeURIComponent(id));
    location.assign(`/compare?${new URLSearchParams({ first, second, token: event.target.elements.token.value })}`);
  };
}

function listenToFilters(form) {
  form.onsubmit = (event) => {
    event.preventDefault();
    location.assign(`/?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()))}`);
  };
  byId("unfold").onclick = ({ target }) => (target.ariaExpanded = String(form.classList.toggle("unfolded")));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("#filters *")) return;
    event.preventDefault();
    form.elements.containing.focus();
  });
}

if (byId("filters")) listenToFilters(byId("filters"));
if (byId("runs")) {
  listenToRuns();
  recallPicked();
  loadCharts(byId("charts").dataset.source);
  // With two at a time, one long run does not hold up the rows under it.
  const waiting = [...document.querySelectorAll("tr[data-source]")];
  loadRows(waiting);
  loadRows(waiting);
}
// A page that Back restores must show its address's filters, and not what was typed to leave it.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  byId("filters")?.reset();
  if (byId("runs")) recallPicked();
});
