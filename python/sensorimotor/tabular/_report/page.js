// Plotly interprets HTML tags in its titles, legends and hover labels, so it receives only
// numbers. The table's text reaches the page through text nodes.

const readJson = (id) => JSON.parse(document.getElementById(id).textContent);
const { shape: [rowCount, columnCount], hits, overviews, planes } = readJson("layers");
const rows = readJson("rows");
const [clusters] = overviews;
const tooltip = document.getElementById("tooltip");
const selection = document.getElementById("selection");
const unitInput = document.getElementById("unit-input");

const COLOR_SCALES = {
  value: ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"],
  distance: ["#fffbe6", "#fed98e", "#fe9929", "#cc4c02", "#662506"],
  count: ["#deebf7", "#9ecae1", "#4292c6", "#08519c", "#08306b"],
};
const MAX_CLUSTER_LABEL_UNITS = 2500;

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const getCoordinates = (unit) => [Math.floor(unit / columnCount), unit % columnCount];
const formatCount = (count) => `${count.toLocaleString("en")} row${count === 1 ? "" : "s"}`;

function formatValue(layer, value) {
  if (value === null) return "none";
  if (layer.categories) return layer.categories[value];
  const magnitude = Math.abs(value);
  const isExtreme = magnitude >= 1e12 || (magnitude > 0 && magnitude < 1e-4);
  const options = {
    notation: isExtreme ? "scientific" : "standard",
    maximumSignificantDigits: 3,
    maximumFractionDigits: magnitude < 1000 ? 1 : 0,
    roundingPriority: "morePrecision",
    useGrouping: "min2",
  };
  const separator = layer.unit === "%" ? "" : " ";
  return `${value.toLocaleString("en", options)}${separator}${layer.unit}`.trim();
}

function buildBorderTraces() {
  const x = [], y = [];
  clusters.values.forEach((cluster, unit) => {
    const [row, column] = getCoordinates(unit);
    if (column + 1 < columnCount && clusters.values[unit + 1] !== cluster) {
      x.push(column + 0.5, column + 0.5, null);
      y.push(row - 0.5, row + 0.5, null);
    }
    if (row + 1 < rowCount && clusters.values[unit + columnCount] !== cluster) {
      x.push(column - 0.5, column + 0.5, null);
      y.push(row + 0.5, row + 0.5, null);
    }
  });
  // A dark line on a light one is visible over any color.
  return [{ color: "#ffffffb0", width: 3 }, { color: "#1a1a1a", width: 1.2 }].map((line) => (
    { type: "scatter", mode: "lines", x, y, line, hoverinfo: "skip" }
  ));
}

/** Return an annotation at each cluster's most central unit. */
function buildClusterLabels() {
  if (hits.length > MAX_CLUSTER_LABEL_UNITS) return [];
  const members = Map.groupBy(hits.keys(), (unit) => clusters.values[unit]);
  return [...members].map(([cluster, units]) => {
    const points = units.map(getCoordinates);
    const sums = points.map(([row, column]) => (
      points.reduce((sum, point) => sum + Math.hypot(point[0] - row, point[1] - column), 0)
    ));
    const [y, x] = points[sums.indexOf(Math.min(...sums))];
    return { x, y, text: String(cluster), showarrow: false, bgcolor: "#ffffffd0", font: { size: 12, color: "#000" } };
  });
}

/** Return the heatmap's color properties, and the elements of its legend. */
function buildColors(layer) {
  const observed = layer.values.filter((value) => value !== null).sort((a, b) => a - b);
  if (layer.categories) {
    const count = layer.colors.length;
    const colorscale = layer.colors.flatMap((color, index) => [[index / count, color], [(index + 1) / count, color]]);
    const legend = [...new Set(observed)].map((index) => {
      const swatch = createElement("span", { className: "swatch" });
      swatch.style.background = layer.colors[index];
      return createElement("span", {}, swatch, layer.categories[index]);
    });
    return [{ colorscale, zmin: -0.5, zmax: count - 0.5 }, legend];
  }
  if (!observed.length) return [{}, []];
  // A few extreme units would leave one color for all others.
  const getQuantile = (fraction) => observed[Math.round(fraction * (observed.length - 1))];
  const low = getQuantile(0.03), high = getQuantile(0.97), margin = high - low || Infinity;
  const zmin = observed[0] < low - margin ? low : observed[0];
  const zmax = observed.at(-1) > high + margin ? high : observed.at(-1);
  const colors = COLOR_SCALES[layer.scale];
  const gradient = createElement("span", { className: "gradient" });
  gradient.style.background = `linear-gradient(to right, ${colors})`;
  const legend = [
    gradient,
    createElement("span", {}, (zmin > observed[0] ? "≤ " : "") + formatValue(layer, zmin)),
    createElement("span", {}, (zmax < observed.at(-1) ? "≥ " : "") + formatValue(layer, zmax)),
  ];
  const colorscale = colors.map((color, index) => [index / (colors.length - 1), color]);
  return [{ colorscale, zmin, zmax }, legend];
}

function drawLayer(plot, legend, layer) {
  const [colors, legendItems] = buildColors(layer);
  const annotations = layer === clusters ? buildClusterLabels() : [];
  legend.replaceChildren(...(annotations.length ? [] : legendItems));
  const z = Array.from({ length: rowCount }, (_, row) => layer.values.slice(row * columnCount, (row + 1) * columnCount));
  const heatmap = { type: "heatmap", z, ...colors, showscale: false, hoverinfo: "none" };
  const layout = {
    margin: { l: 0, r: 0, t: 0, b: 0 },
    showlegend: false,
    dragmode: false,
    xaxis: { visible: false, fixedrange: true, range: [-0.5, columnCount - 0.5] },
    yaxis: { visible: false, fixedrange: true, range: [rowCount - 0.5, -0.5] },
    annotations,
  };
  return Plotly.react(plot, [heatmap, ...buildBorderTraces()], layout, { staticPlot: true, responsive: true });
}

/** Return the layers that a categorical plane offers: the mode, and each category's share. */
function listViews(layer) {
  const shares = (layer.shares ?? []).map(([index, values]) => (
    { title: `Share of ${layer.categories[index]}`, values, scale: "value", unit: "%" }
  ));
  return [layer, ...shares];
}

function findUnit(frame, event) {
  const box = frame.getBoundingClientRect();
  const getIndex = (fraction, count) => Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
  const row = getIndex((event.clientY - box.top) / box.height, rowCount);
  return row * columnCount + getIndex((event.clientX - box.left) / box.width, columnCount);
}

function showTooltip(layer, unit, event) {
  const lines = [`Unit ${unit}, cluster ${clusters.values[unit]}, ${formatCount(hits[unit])}`];
  if (layer !== clusters && layer.scale !== "count") {
    lines.unshift(`${layer.title}: ${formatValue(layer, layer.values[unit])}`);
  }
  tooltip.textContent = lines.join("\n");
  tooltip.hidden = false;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${event.clientY + 16}px`;
}

/** Append a figure to `container`, and return the function that draws it. */
function addFigure(container, layer) {
  const plot = createElement("div", { className: "plot" });
  const marker = createElement("div", { className: "marker", hidden: true });
  const frame = createElement("div", { className: "frame", role: "img", ariaLabel: layer.title }, plot, marker);
  frame.style.aspectRatio = Math.max(0.5, Math.min(4, columnCount / rowCount));
  const legend = createElement("div", { className: "legend" });
  const figure = createElement("figure", {}, createElement("h3", { title: layer.title }, layer.title), frame, legend);
  const views = listViews(layer);
  const options = views.map((view) => new Option(view === layer ? "Most frequent category" : view.title));
  const menu = createElement("select", { ariaLabel: `View of ${layer.title}` }, ...options);
  const draw = () => drawLayer(plot, legend, views[menu.selectedIndex]);
  if (views.length > 1) figure.append(menu);
  if (layer.caption) figure.append(createElement("p", { className: "caption" }, layer.caption));
  menu.addEventListener("change", draw);
  frame.addEventListener("click", (event) => selectUnit(findUnit(frame, event)));
  frame.addEventListener("mousemove", (event) => showTooltip(views[menu.selectedIndex], findUnit(frame, event), event));
  frame.addEventListener("mouseleave", () => { tooltip.hidden = true; });
  container.append(figure);
  return draw;
}

/** Return a table of the rows `indices` of `source`, which holds an array per column. */
function buildRowTable(source, indices, keys) {
  const columns = [
    ...keys.map((key) => [key, true, source[key]]),
    ...rows.columns.map(([name, isNumeric], index) => [name, isNumeric, source[index]]),
  ];
  const createCell = (tag, value, isNumeric) => {
    const text = String(value ?? "");
    return createElement(tag, { className: isNumeric ? "number" : "", title: text }, text);
  };
  const header = createElement("tr", {}, ...columns.map(([name, isNumeric]) => createCell("th", name, isNumeric)));
  const body = indices.map((index) => (
    createElement("tr", {}, ...columns.map(([, isNumeric, cells]) => createCell("td", cells[index], isNumeric)))
  ));
  return createElement("table", {}, createElement("thead", {}, header), createElement("tbody", {}, ...body));
}

/** List the rows of `unit` and mark it on every map. With null, clear the selection. */
function selectUnit(unit) {
  selection.hidden = unit === null;
  const [row, column] = getCoordinates(unit);
  for (const marker of document.querySelectorAll(".marker")) {
    marker.hidden = unit === null;
    Object.assign(marker.style, {
      top: `${100 * row / rowCount}%`,
      left: `${100 * column / columnCount}%`,
      height: `${100 / rowCount}%`,
      width: `${100 / columnCount}%`,
    });
  }
  if (unit === null) return;
  unitInput.value = unit;
  const indices = [...rows.byUnit.unit.keys()].filter((index) => rows.byUnit.unit[index] === unit);
  const count = indices.length < hits[unit]
    ? `${indices.length} of its ${formatCount(hits[unit])}; assignments.csv has all`
    : formatCount(hits[unit]);
  selection.querySelector("h2").textContent = `Unit ${unit}`;
  selection.querySelector("p").textContent = `At (${row}, ${column}), in cluster ${clusters.values[unit]}: ${count}.`;
  const list = selection.querySelector(".scroll");
  list.replaceChildren(...(indices.length ? [buildRowTable(rows.byUnit, indices, ["row", "distance"])] : []));
  list.scrollTop = 0;
}

unitInput.addEventListener("input", () => {
  selectUnit(unitInput.value !== "" && unitInput.validity.valid ? unitInput.valueAsNumber : null);
});
selection.querySelector("button").addEventListener("click", () => selectUnit(null));
addEventListener("keydown", (event) => { if (event.key === "Escape") selectUnit(null); });
document.getElementById("outliers").append(
  buildRowTable(rows.outliers, [...rows.outliers.row.keys()], ["row", "unit", "distance"]),
);

// A plot takes the size of its grid cell, which is final once all figures exist.
const drawFunctions = [
  ...overviews.map((layer) => addFigure(document.getElementById("overviews"), layer)),
  ...planes.map((layer) => addFigure(document.getElementById("planes"), layer)),
];
for (const draw of drawFunctions) {
  await draw();
  await new Promise((resolve) => setTimeout(resolve));
}
document.body.dataset.state = "ready";
