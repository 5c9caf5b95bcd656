// Shows the values under the pointer, and zooms to what is dragged across.

const LEAST_DRAG_PX = 12;
const SHORTEST_MS = 1000;
const overlay = (name) => document.body.appendChild(Object.assign(document.createElement("div"), { id: name, hidden: true }));
const [cursor, readout, dragged] = ["cursor", "readout", "dragged"].map(overlay);
let pointer; // Where the pointer last was.
let dragStart;

// The chart at a point of the screen, with its box, its period and the times of its rows.
function chartAt({ x, y }) {
  const figure = document.elementFromPoint(x, y)?.closest(".frame")?.closest("[data-readout]");
  if (!figure) return;
  const [from, to, ...times] = figure.closest("[data-times]").dataset.times.split(" ").map(Number);
  const box = figure.querySelector(".frame").getBoundingClientRect();
  const padding = getComputedStyle(figure.querySelector(".frame"));
  const left = box.left + parseFloat(padding.paddingLeft);
  const width = box.right - left;
  const timeAt = (x) => from + (to - from) * Math.min(1, Math.max(0, (x - left) / width));
  const placeOf = (time) => left + (width * (time - from)) / (to - from);
  return { figure, box, times, timeAt, placeOf };
}

function place(element, left, top, size = {}) {
  element.hidden = false;
  for (const [name, pixels] of Object.entries({ left, top, ...size })) element.style[name] = `${pixels}px`;
}

function showValues() {
  cursor.hidden = readout.hidden = true;
  const chart = pointer && chartAt(pointer);
  if (!chart?.times.length) return;
  const distances = chart.times.map((time) => Math.abs(chart.placeOf(time) - pointer.x));
  const row = distances.indexOf(Math.min(...distances));
  const words = chart.figure.dataset.readout.split("|")[row];
  readout.textContent = `${new Date(chart.times[row]).toLocaleString()}\n${words}`;
  const x = chart.placeOf(chart.times[row]);
  place(cursor, x, chart.box.top, { height: chart.box.height - 26 });
  place(readout, 0, 0);
  const left = Math.max(4, Math.min(x - readout.offsetWidth / 2, innerWidth - readout.offsetWidth - 4));
  place(readout, left, Math.max(4, chart.box.top - readout.offsetHeight));
}

addEventListener("pointerdown", ({ clientX: x, clientY: y, button }) => {
  pointer = { x, y };
  const chart = button === 0 && chartAt(pointer);
  dragStart = chart ? { x, chart } : undefined;
  showValues();
});

addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
  pointer = { x, y };
  showValues();
  if (!dragStart) return;
  const { top, height } = dragStart.chart.box;
  place(dragged, Math.min(x, dragStart.x), top, { width: Math.abs(x - dragStart.x), height: height - 26 });
});

for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, ({ clientX: x }) => {
    const start = dragStart;
    dragStart = undefined;
    dragged.hidden = true;
    if (type === "pointercancel" || !start || Math.abs(x - start.x) < LEAST_DRAG_PX) return;
    const [from, to] = [Math.min(x, start.x), Math.max(x, start.x)].map(start.chart.timeAt);
    const query = new URLSearchParams(location.search);
    query.set("from", new Date(from).toISOString());
    query.set("to", new Date(Math.max(to, from + SHORTEST_MS)).toISOString());
    location.search = query;
  });
}

document.addEventListener("refreshed", showValues);
addEventListener("scroll", showValues);
