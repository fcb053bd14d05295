// The view of judged events, from which any verdict can be given again.

import {$, ask, counted, tile} from "./shared.js";

const section = $("#judged"), tiles = $(".tiles", section);

async function list(start) {
  const {events, total} = await ask("judged", {start});
  if (!start) tiles.replaceChildren();
  for (const event of events) {
    const [kind, name] = event.verdict;
    const text = event.added ? `added ${name}` : name ?? "rejected";
    tiles.appendChild(tile(`tile?event=${event.key}`, text, () => judged.onchoice(event))).className = kind;
  }
  $("p", section).textContent = total
    ? `${counted(total, "verdict")}, the latest first. Choose one to see it or to change it.` : "Nothing has been judged yet.";
  $("#more").hidden = tiles.childElementCount >= total;
}

$("#more").onclick = () => list(tiles.childElementCount);

export const judged = {section, open: () => list(0), offers: () => ({}), press: () => false, onchoice: null};
