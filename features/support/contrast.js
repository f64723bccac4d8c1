// The drawn texts, each with its contrast by the formula of WCAG 2, against all that is painted behind it.
() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(layers) {
    for (const [colour, opacity] of layers) {
      Object.assign(pen, { fillStyle: colour, globalAlpha: opacity });
      pen.fillRect(0, 0, 1, 1);
    }
    const linear = (share) => (share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = Array.from(pen.getImageData(0, 0, 1, 1).data, (level) => linear(level / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  function contrast(node, colour) {
    const ancestors = [];
    for (let above = node; above; above = above.parentElement) ancestors.unshift(getComputedStyle(above));
    let opacity = 1;
    const behind = [["white", 1], ...ancestors.map((style) => [style.backgroundColor, (opacity *= style.opacity)])];
    const both = [luminance(behind), luminance([...behind, [colour ?? ancestors.at(-1).color, opacity]])];
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }
  const ownText = (node) => [...node.childNodes].map((child) => (child instanceof Text ? child.data : "")).join("");
  const texts = [...document.body.querySelectorAll("*")]
    .filter((node) => ownText(node).trim() && node.checkVisibility({ visibilityProperty: true }))
    .map((node) => [`${node.localName}.${node.className}: ${ownText(node).slice(0, 30)}`, contrast(node)]);
  for (const field of document.querySelectorAll("input, select")) {
    texts.push([`the field ${field.id}`, contrast(field)]);
    if (field.placeholder)
      texts.push([field.placeholder, contrast(field, getComputedStyle(field, "::placeholder").color)]);
  }
  return texts;
}
