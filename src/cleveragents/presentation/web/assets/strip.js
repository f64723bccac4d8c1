// The whole plan in one strip: a bar for each decision, in order, under a mark for those that stand out.

const strip = byId("strip");
const BARS = { top: 20, height: 16 };
const MARK_SIZE = 13;

const barWidth = () => strip.clientWidth / decisions.length;

function decisionAt(event) {
  return decisions[Math.min(Math.floor(event.offsetX / barWidth()), decisions.length - 1)];
}

function drawStrip() {
  if (!strip.clientWidth) return;
  const [width, height, step] = [strip.clientWidth, strip.clientHeight, barWidth()];
  strip.width = width * devicePixelRatio;
  strip.height = height * devicePixelRatio;
  const pen = strip.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const numbered = step > 24;
  const listed = list.filter ? new Set(list.rows) : undefined;
  const shown = listed ? list.rows : decisions;

  function colour(name) {
    // A custom property holds both themes' colours; only a real property resolves to one.
    strip.style.color = `var(--${name})`;
    pen.fillStyle = pen.strokeStyle = getComputedStyle(strip).color;
  }
  function bars(name, some, grow = 0) {
    colour(name);
    const ratio = devicePixelRatio;
    const gap = step > 12 ? 3 : step > 2.5 ? 1 : 0;
    const snap = (x) => Math.round(x * ratio) / ratio;
    // In a large plan many decisions share a column of pixels; one of them is enough.
    const painted = new Set();
    for (const decision of some) {
      const left = snap(Math.min(decision.place * step, width - 2));
      if (painted.has(left)) continue;
      painted.add(left);
      const length = Math.max(snap((decision.place + 1) * step) - left - gap, grow ? 3 : 1);
      // Where bars are too thin for numbers, short ones for tool calls show the rhythm of the turns.
      const isShort = !numbered && step >= 1 && name !== "failed" && read(decision, "type") === "tool_invocation";
      const sunk = grow ? -grow : isShort ? 7 : 0;
      const box = [left, BARS.top + sunk, length, BARS.height - sunk + grow];
      const faded = decision.dimmed && !grow;
      if (faded) pen.clearRect(...box);
      pen.globalAlpha = faded ? 0.45 : 1;
      if (gap > 1) {
        pen.beginPath();
        pen.roundRect(...box, 3);
        pen.fill();
      } else {
        pen.fillRect(...box);
      }
    }
    pen.globalAlpha = 1;
  }

  bars(listed ? "line" : "bar", decisions);
  if (listed) bars("match-bar", listed);
  else for (const relation of ["basis", "impact"]) bars(`${relation}-bar`, list[relation]);
  if (!numbered)
    bars(
      "failed",
      shown.filter(({ flags }) => flags.includes("failed")),
    );
  if (list.selected) bars("accent", [list.selected], 2);

  Object.assign(pen, { font: `11px ${getComputedStyle(strip).fontFamily}`, textAlign: "center" });
  for (const decision of numbered ? decisions : []) {
    colour(decision === list.selected ? "page" : "text");
    pen.fillText(decision.sequence, (decision.place + 0.5) * step - 1.5, BARS.top + 12);
  }

  // Where marks would overlap, the graver one is drawn.
  const taken = new Uint8Array(width + MARK_SIZE);
  Object.assign(pen, { lineWidth: 2, lineCap: "round", lineJoin: "round" });
  for (const flag of ["failed", "correction", "irreversible", "unsure"]) {
    const shape = new Path2D(document.querySelector(`#icon-${flag} path`).getAttribute("d"));
    colour(flag);
    for (const { place, flags } of shown) {
      if (!flags.includes(flag)) continue;
      const centre = Math.round(Math.max(Math.min((place + 0.5) * step - MARK_SIZE / 2, width - MARK_SIZE), 0));
      const spots = step > 3 * MARK_SIZE ? [centre, centre + MARK_SIZE + 1, centre - MARK_SIZE - 1] : [centre];
      const left = spots.find((spot) => !taken[spot] && !taken[spot + MARK_SIZE - 1]);
      if (left === undefined) continue;
      taken.fill(1, left, left + MARK_SIZE);
      pen.save();
      pen.transform(MARK_SIZE / 16, 0, 0, MARK_SIZE / 16, left, 2);
      pen.stroke(shape);
      pen.restore();
    }
  }
}
