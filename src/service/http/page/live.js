// Keeps the page current. The server writes all the HTML.
"use strict";

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10000;
const HOLD_MS = 8000; // Time to copy a selection. One that is left behind must not hide an alarm.

const FIELDS = "input:not([type=hidden]), select, textarea";
const served = new Map(); // What the server last sent for each live part.
let newestRequest = 0;
let lastAnswer = new Date();
let chartsDrawn = performance.now();
let pointerDown = false;
let lastTouch = 0;

// An address with a password in it cannot be fetched.
const plainAddress = (path) => new URL(path, location.origin + location.pathname);

// Replacing a part under the user's hands would lose a click or a selection. The rows of a steady
// list also stay while the pointer is on it, or the next row's button would move under it.
function inUse(part) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && part.contains(selection.anchorNode);
  const held = pointerDown || selected || part.matches("[data-steady]:hover");
  return held && performance.now() - lastTouch < HOLD_MS;
}

function controlKey(control) {
  const form = [...(control.form?.querySelectorAll("[type=hidden]") ?? [])].map((field) => field.value);
  return JSON.stringify([form, control.name || control.textContent]);
}

function replace(part, fresh) {
  if (served.get(part.id) === fresh.innerHTML) return;
  served.set(part.id, fresh.innerHTML);
  const focused = part.contains(document.activeElement) && controlKey(document.activeElement);
  // A field is kept, with what was chosen or typed in it.
  const fields = new Map([...part.querySelectorAll(FIELDS)].map((field) => [controlKey(field), field]));
  part.replaceChildren(...fresh.childNodes);
  for (const field of part.querySelectorAll(FIELDS)) field.replaceWith(fields.get(controlKey(field)) ?? field);
  const controls = focused ? [...part.querySelectorAll(`a, button, ${FIELDS}`)] : [];
  controls.find((control) => controlKey(control) === focused)?.focus({ preventScroll: true });
}

// Charts of a long period are drawn again only after a pause. With `atOnce`, nothing is held back.
async function refresh(atOnce = false) {
  const request = ++newestRequest;
  const offline = document.getElementById("offline");
  const pause = 1000 * (document.querySelector("[data-pause]")?.dataset.pause ?? 0);
  const keepsCharts = !atOnce && performance.now() - chartsDrawn < pause;
  let trouble = `No answer from isowatch since ${lastAnswer.toLocaleString()}.`;
  try {
    const headers = { "isowatch-refresh": "1", ...(keepsCharts && { "isowatch-keeps-charts": "1" }) };
    const answer = await fetch(plainAddress(location.search), { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const text = await answer.text();
    if (request !== newestRequest) return;
    const page = new DOMParser().parseFromString(text, "text/html");
    if (!page.getElementById("offline")) {
      trouble = answer.status === 401 ? SIGN_IN : `isowatch answers: ${JSON.parse(text).error}.`;
      throw new Error(trouble);
    }
    const parts = [...document.querySelectorAll("[data-live]")];
    // An asset has appeared or gone, so this is another kind of page now.
    if (parts.some((part) => !page.getElementById(part.id))) return location.reload();
    document.title = page.title;
    for (const part of parts) {
      if ((keepsCharts && part.matches("[data-slow]")) || (!atOnce && inUse(part))) continue;
      replace(part, page.getElementById(part.id));
      if (part.id === "charts") chartsDrawn = performance.now();
    }
    document.dispatchEvent(new Event("refreshed"));
    lastAnswer = new Date();
    offline.hidden = true;
  } catch {
    if (request !== newestRequest) return;
    offline.textContent = `${trouble} What you see is out of date.`;
    offline.hidden = false;
  }
}

const SIGN_IN = "isowatch no longer takes your token: reload the page to sign in again.";
let filtering = Promise.resolve();

async function keepRefreshing(atOnce) {
  await filtering;
  if (!document.hidden) await refresh(atOnce);
  setTimeout(keepRefreshing, REFRESH_MS);
}

// A filter is a parameter of the page's address.
function filter({ target }) {
  if (!target.matches("[data-filter]")) return;
  const query = new URLSearchParams(location.search);
  query.delete("offset");
  if (target.value) query.set(target.name, target.value);
  else query.delete(target.name);
  history.replaceState(null, "", `?${query}`);
  chartsDrawn = -Infinity;
  filtering = refresh(true);
}
document.addEventListener("input", filter);
document.addEventListener("change", (event) => event.target.matches("select") && filter(event));

addEventListener("pointermove", ({ target }) => {
  if (target.closest?.("[data-steady]")) lastTouch = performance.now();
});
for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    pointerDown = type === "pointerdown";
    lastTouch = performance.now();
  });
}
document.addEventListener("visibilitychange", () => refresh());

// The server draws times in the viewer's zone, which it may not have known for this first page.
const zoneCookie = `isowatch_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
const isZoneNew = !document.cookie.includes(zoneCookie);
document.cookie = `${zoneCookie}; max-age=31536000; samesite=lax`;
setTimeout(keepRefreshing, isZoneNew ? 0 : REFRESH_MS, isZoneNew);

