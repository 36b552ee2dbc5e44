// What the page shows when one answer is opened.
const CHART = {width: 640, height: 230, left: 48, right: 12, top: 26, bottom: 38};
const LINES = {
  before: {label: "Before the knockout", colour: "#0072b2", dashes: "none"},
  after: {label: "After the knockout", colour: "#d55e00", dashes: "5 3"},
};

// Users' text is only ever appended as text, so it cannot become markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

function describeAnswer(sample) {
  if (sample.verdict === "dropped") {
    return [element("p", `This answer was not read. Its flaw is “${sample.flaw.replaceAll("_", " ")}”.`)];
  }
  const read = element("p", "Word that the probe read: ", element("strong", sample.read_at || "none of the answer's"));
  if (!sample.before) {
    return [read, element("p", "This answer is not in the sample, so no knockout was run on it.")];
  }
  const [clean, exact, random] = [sample.p_clean, sample.p_exact, sample.p_random].map(p => p.toFixed(3));
  return [
    element("p", "Tokens that the knockout hides: ", element("mark", sample.exact_tokens)),
    read,
    element("p", `At layer ${sample.best_layer}, its best, the probe's probability of “right” goes from ${clean} to ${exact}. `
      + `It is ${random} when other tokens are hidden. These are for the sample, in which half of the answers are right.`),
    layerChart(sample),
    element("details", element("summary", "The values in each layer"), layerTable(sample)),
  ];
}

function layerTable(sample) {
  const row = (tag, cells) => element("tr", ...cells.map(cell => element(tag, cell)));
  return element("table",
    row("th", ["Layer", LINES.before.label, LINES.after.label]),
    ...sample.before.map((p, layer) => row("td", [layer, p.toFixed(3), sample.after[layer].toFixed(3)])));
}

function layerChart(sample) {
  const {width, height, left, right, top, bottom} = CHART, last = sample.before.length - 1;
  const x = layer => left + (width - left - right) * layer / Math.max(last, 1);
  const y = p => top + (height - top - bottom) * (1 - p);
  const label = (text, across, down, anchor) => shape("text", {x: across, y: down, "text-anchor": anchor}, text);
  const chart = shape("svg", {viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The probe's probability in each layer"});
  for (const p of [0, 0.5, 1]) {
    chart.append(shape("line", {x1: x(0), x2: x(last), y1: y(p), y2: y(p), stroke: "#ccc"}), label(p, left - 8, y(p) + 4, "end"));
  }
  for (let layer = 0; layer <= last; layer += Math.ceil((last + 1) / 10)) {
    chart.append(label(layer, x(layer), y(0) + 16, "middle"));
  }
  const best = x(sample.best_layer);
  chart.append(
    shape("line", {x1: best, x2: best, y1: y(0), y2: y(1), stroke: "#777", "stroke-dasharray": "2 3"}),
    label("Layer (the dotted line marks the best)", x(last / 2), height - 4, "middle"),
    shape("text", {transform: `translate(12 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle"}, "Probability of “right”"));
  Object.entries(LINES).forEach(([field, line], at) => {
    const look = {fill: "none", stroke: line.colour, "stroke-width": 2, "stroke-dasharray": line.dashes}, start = left + 190 * at;
    chart.append(
      shape("polyline", {points: sample[field].map((p, layer) => `${x(layer)},${y(p)}`).join(" "), ...look}),
      shape("line", {x1: start, x2: start + 24, y1: 10, y2: 10, ...look}),
      label(line.label, start + 30, 14, "start"));
  });
  return chart;
}
