// The page: its progress, its keys, undo, and the choice of a view.

import {events, present} from "./events.js";
import {frames} from "./frames.js";
import {judged} from "./judged.js";
import {$, ask, counted, element, markCurrent, news, say} from "./shared.js";

const views = {events, frames, judged}, dialog = $("dialog"), tabs = [...document.querySelectorAll("nav button")];
// What this tab has done, so that undo here leaves another tab's verdicts alone.
const history = [];
// A class keeps its key for as long as the page is open, even if its last verdict is undone.
const classes = [];
let view = events, lastName = null, hasActed = false, undoWaits = false;

/** One thing at a time. A key that came meanwhile would land on an event that nobody has seen, so it is dropped. */
async function act(action) {
  if (document.body.ariaBusy) return;
  document.body.ariaBusy = "true";
  try {
    const done = await action();
    if (done) history.push(done), hasActed = true;
  } catch (error) {
    say(error.message, true);
  } finally {
    document.body.ariaBusy = null;
  }
  if (undoWaits) undoWaits = false, act(undo);
}

function switchTo(next) {
  view = next;
  for (const each of Object.values(views)) each.section.hidden = each !== view;
  markCurrent(tabs, Object.values(views).indexOf(view));
  showOffers();
}

function showOffers() {
  const {confirm, reject, skip, needsName} = view.offers();
  $("#confirm span").textContent = needsName ? `${confirm} ${lastName ?? classes[0] ?? "…"}` : confirm ?? "Confirm";
  $("#reject span").textContent = reject ?? "Reject";
  for (const button of [$("#confirm"), $("#new"), ...$("#classes").children]) button.disabled = !confirm;
  $("#reject").disabled = !reject;
  $("#skip").disabled = !skip;
}

function confirm(name) {
  if (view.offers().needsName) lastName = name ??= lastName ?? classes[0];
  if (name === undefined && view.offers().needsName) return $("#new").click();
  act(() => view.confirm(name));
}

async function undo() {
  const last = history.at(-1);
  if (!last && hasActed) return say("There is nothing more to undo here. Change an older verdict under Judged.");
  // A page that has just been opened carries on from the last sitting.
  const {step, group} = last?.unskip ? {step: true, group: last.unskip()} : await ask("undo", {step: last?.step});
  history.pop();
  if (group.length) {
    switchTo(events);
    present(group);
  } else {
    await view.open();
  }
  say(step ? "Undone." : "There is nothing to undo.");
}

function showState({folder, events: total, confirmed, rejected, added, classes: known}) {
  const [judgedText, confirmedText, rejectedText] = [confirmed + rejected, confirmed, rejected].map(n => n.toLocaleString("en"));
  $("#folder").textContent = folder;
  $("#done code").textContent = `dimspot init PROJECT --data ${folder}`;
  $("#done h2").textContent = !total ? "The model found no events."
    : confirmed + rejected < total ? "Only skipped events are left." : "Every event has been judged.";
  $("#progress").textContent = `${judgedText} of ${counted(total, "event")} judged: ${confirmedText} confirmed, ` +
    `${rejectedText} rejected` + (added ? `, and ${counted(added, "target")} added` : "");
  $("#bar .confirmed").style.width = `${100 * confirmed / (total || 1)}%`;
  $("#bar .rejected").style.width = `${100 * rejected / (total || 1)}%`;
  for (const name of known.filter(each => !classes.includes(each))) {
    const key = classes.push(name), button = element("button", {onclick: () => confirm(name)});
    if (key <= 9) button.append(element("kbd", {textContent: button.dataset.key = key}), " ");
    $("#classes").appendChild(button).append(name);
  }
  showOffers();
}

news.addEventListener("state", ({detail}) => showState(detail));
news.addEventListener("change", showOffers);
for (const tab of tabs) {
  tab.onclick = () => act(async () => {
    const place = view === events ? events.place() : null;
    switchTo(views[tab.dataset.view]);
    await view.open(place);
  });
}
judged.onchoice = event => { switchTo(events); present([event]); };
$("#confirm").onclick = () => confirm();
$("#reject").onclick = () => act(view.reject);
$("#skip").onclick = () => act(view.skip);
// Undo often follows a slip at once, so it alone waits its turn.
$("#undo").onclick = () => (document.body.ariaBusy ? (undoWaits = true) : act(undo));
$("#new").onclick = () => { $("#new-name").value = ""; dialog.showModal(); };
$("#cancel").onclick = () => dialog.close();
$("form", dialog).onsubmit = () => confirm($("#new-name").value.trim());

// A button that kept the focus after a click would take Space for itself.
addEventListener("click", click => click.detail && click.target.closest("button, [type=range]")?.blur());
addEventListener("keydown", press => {
  const {target, ctrlKey, metaKey, altKey, repeat} = press, command = metaKey || (ctrlKey && !altKey);
  if (target.type === "search" && ["Enter", "Escape"].includes(press.key)) return target.blur();
  if (dialog.open || target.matches("select, [type=search]") || (press.key === " " && target.matches("button"))) return;
  const plain = press.key.length === 1 ? press.key.toLowerCase() : press.key;
  const key = command ? plain === "z" && !press.shiftKey && "u" : (!altKey || "[]".includes(plain)) && plain;
  const button = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === key && each.offsetParent);
  // A key that is held down must not judge one event after another.
  if (button && (!repeat || key.startsWith("Arrow"))) button.click();
  if (button || (key && view.press(press))) press.preventDefault();
});

switchTo(events);
act(events.open);
