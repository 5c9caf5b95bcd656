// Sends the forms that are commands.

const REPLY_MS = 6000;
let replyTimer;

function reply(words) {
  const line = document.getElementById("reply");
  line.textContent = words;
  line.hidden = false;
  clearTimeout(replyTimer);
  replyTimer = setTimeout(() => (line.hidden = true), REPLY_MS);
}

// Gives the `refusal` if the command was not carried out, or else its `result` if it has one.
async function post(form) {
  const note = document.getElementById("note");
  const fields = [...new FormData(form), ["note", note?.value.trim()], ["by", "the page"]];
  const command = Object.fromEntries(fields.filter(([, value]) => value));
  if (command.alarm) command.alarm = Number(command.alarm);
  let result;
  try {
    const answer = await fetch(plainAddress("api/command"), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(command),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (!answer.ok) return { refusal: answer.status === 401 ? SIGN_IN : `${(await answer.json()).error}.` };
    result = (await answer.json()).result;
  } catch {
    return { refusal: "no answer from isowatch." };
  }
  if (note) note.value = "";
  // An entry stays in its list for a while, and must not be answered twice.
  const entry = form.closest(".entry");
  entry?.classList.add("done");
  for (const button of entry?.querySelectorAll("button") ?? []) button.disabled = true;
  served.delete(form.closest("[data-live]")?.id);
  return { result };
}

async function send(forms, label) {
  const outcomes = [];
  for (const form of forms) outcomes.push(await post(form));
  const refused = outcomes.filter(({ refusal }) => refusal);
  const share = refused.length && outcomes.length > 1 ? `${refused.length} of ${outcomes.length} failed: ` : "";
  reply(`${label}: ${share}${refused[0]?.refusal ?? outcomes[0]?.result ?? "done."}`);
  document.activeElement.blur();
  chartsDrawn = -Infinity;
  refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-command]")) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  send([form], (event.submitter ?? form.querySelector("button")).textContent);
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  // The second click of a double click is no second command.
  if (button && event.detail > 1) return event.preventDefault();
  if (!button?.dataset.forAll) return;
  const open = `.entry:not(.done) [data-command=${button.dataset.forAll}]`;
  send(button.closest(".group, [data-live]").querySelectorAll(open), button.textContent);
});

