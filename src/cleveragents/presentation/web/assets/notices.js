// The parts of a notice in the reading pane.

function notice(flag, words, ...more) {
  return element(`div.notice.${flag}`, element("p", icon(flag), element("span", words)), more);
}

const lead = (words, other) => element("b", words, " ", linkTo(other));
const quoted = (other) =>
  !other.erased && !other.cells.asks && [": ", element("q", marked(oneLine(read(other, "choice")).slice(0, 160)))];

/** Pairs of a label and its content. */
function particulars(pairs) {
  const draw = ([label, content]) => element("div", element("dt", label), element("dd", content));
  return paged("dl.fields.particulars", pairs.filter(Boolean), draw, 8, () => undefined);
}
