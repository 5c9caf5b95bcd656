// Keeps the page current, and sends its commands. The server writes all the HTML.
"use strict";

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000;
const HOLD_MS = 8000; // Time to copy a selection. One that is left behind must not hide an alarm.

const FIELDS = "input:not([type=hidden]), select";
const served = new Map(); // What the server last sent for each live part.
let newestRequest = 0;
let lastAnswer = new Date();
let pointerDown = false;
let lastTouch = 0;

// Replacing a part under the user's hands would lose a click or a selection.
function inUse(part) {
  const selection = getSelection();
  const held = pointerDown || (!selection.isCollapsed && part.contains(selection.anchorNode));
  return held && performance.now() - lastTouch < HOLD_MS;
}

function replace(part, fresh) {
  if (served.get(part.id) === fresh.innerHTML || inUse(part)) return;
  served.set(part.id, fresh.innerHTML);
  const key = (control) => control.href ?? `${control.form?.id} ${control.name || control.textContent}`;
  const focused = part.contains(document.activeElement) && key(document.activeElement);
  // A field is kept, with what was chosen or typed in it.
  const fields = new Map([...part.querySelectorAll(FIELDS)].map((field) => [key(field), field]));
  part.replaceChildren(...fresh.childNodes);
  for (const field of part.querySelectorAll(FIELDS)) field.replaceWith(fields.get(key(field)) ?? field);
  const controls = [...part.querySelectorAll(`a, button, ${FIELDS}`)];
  controls.find((control) => key(control) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const request = ++newestRequest;
  const offline = document.getElementById("offline");
  try {
    const address = location.origin + location.pathname + location.search;
    const answer = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (request !== newestRequest) return;
    if (!page.getElementById("offline")) throw new Error(answer.statusText);
    const parts = [...document.querySelectorAll("[data-live]")];
    // An asset has appeared or gone, so this is another kind of page now.
    if (parts.some((part) => !page.getElementById(part.id))) return location.reload();
    document.title = page.title;
    for (const part of parts) replace(part, page.getElementById(part.id));
    lastAnswer = new Date();
    offline.hidden = true;
  } catch {
    if (request !== newestRequest) return;
    offline.textContent = `No answer from isowatch since ${lastAnswer.toLocaleString()}. What you see is out of date.`;
    offline.hidden = false;
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

async function send(form) {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const reply = document.getElementById("reply");
  const asset = new URLSearchParams(location.search).get("name");
  const alarm = form.dataset.alarm && Number(form.dataset.alarm);
  const label = form.querySelector("button").textContent;
  try {
    const answer = await fetch(new URL("api/command", location.origin + location.pathname), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...Object.fromEntries(new FormData(form)), asset, alarm, by: "the page" }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    reply.textContent = `${label}: ${answer.ok ? "done" : (await answer.json()).error}.`;
    document.activeElement.blur();
  } catch {
    reply.textContent = `${label}: no answer from isowatch.`;
  }
  refresh();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.elements.command) send(event.target);
});

document.getElementById("search")?.addEventListener("input", (event) => {
  const query = new URLSearchParams({ search: event.target.value });
  history.replaceState(null, "", `?${query}`);
  refresh();
});

for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    pointerDown = type === "pointerdown";
    lastTouch = performance.now();
  });
}
document.addEventListener("visibilitychange", refresh);

// The server draws times in the viewer's zone.
document.cookie = `isowatch_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; max-age=31536000; samesite=lax`;
keepRefreshing();
