// The text box: underlines under its typos, and buttons that put suggestions in.

import { element, quiet } from "./results.js";
import { word } from "./words.js";

const CONTEXT = 4; // code points shown on each side of a typo, within its clause
const PAUSE = /[\p{P}\n]/u;
const [box, marks, choices, section] = ["text", "marks", "choices", "typos"].map((id) =>
  document.getElementById(id),
);

let text = "";
let typos = []; // with `start` and `end` in UTF-16 units of `text`
let note = ""; // the word to show where there are none

/** `result` is for the text that is in the box now, or null where there is none. */
export function showTypos(result) {
  const codePoints = [...text];
  const units = [0];
  for (const character of codePoints) units.push(units.at(-1) + character.length);
  typos = (result?.errors ?? []).map((typo) => ({
    ...typo,
    start: units[typo.start],
    end: units[typo.end],
    before: codePoints.slice(Math.max(typo.start - CONTEXT, 0), typo.start).join("").split(PAUSE).at(-1),
    after: codePoints.slice(typo.end, typo.end + CONTEXT).join("").split(PAUSE)[0],
  }));
  note = result ? (result.skipped ?? "noTypos") : "";
  draw();
}

/** Until the next answer, typos move with the text around them, and an edited one goes. */
export function followEdit() {
  const now = box.value;
  const shorter = Math.min(text.length, now.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && text[head] === now[head]) head++;
  while (head + tail < shorter && text.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const [edited, shift] = [text.length - tail, now.length - text.length];
  typos = typos.flatMap((typo) => {
    if (typo.end <= head && typo.start < head) return [typo];
    if (typo.start < edited || typo.end <= edited) return [];
    return [{ ...typo, start: typo.start + shift, end: typo.end + shift }];
  });
  text = now;
  draw();
}

export function draw() {
  const list = section.querySelector("ul");
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  marks.replaceChildren();
  list.replaceChildren();
  let drawn = 0;
  for (const typo of typos) {
    typo.mark = element("mark", { className: "typo" }, text.slice(typo.start, typo.end));
    marks.append(text.slice(drawn, typo.start), typo.mark);
    drawn = typo.end;
    const place = element("span", { lang: "zh-CN" }, typo.before, typo.mark.cloneNode(true), typo.after);
    list.append(element("li", {}, place, quiet("→"), ...buttons(typo), quiet(word(typo.kind))));
  }
  marks.append(text.slice(drawn));
  if (!typos.length) list.append(quiet(word(note), "li"));
  section.hidden = !note;
  choices.hidden = true;
  if (focused >= 0) (list.querySelectorAll("button")[focused] ?? box).focus();
}

/** As if it were typed, so that the browser's undo takes it back. */
export function replace(start, end, replacement) {
  box.focus();
  box.setSelectionRange(start, end);
  document.execCommand(replacement ? "insertText" : "delete", false, replacement);
}

function buttons(typo) {
  return typo.suggestions.map((suggestion) => {
    const name = suggestion ? `${word("accept")} ${suggestion}` : `${word("delete")} ${typo.text}`;
    const onclick = () => {
      typos = typos.filter((other) => other !== typo);
      replace(typo.start, typo.end, suggestion);
    };
    const properties = { type: "button", className: "primary", ariaLabel: name, onclick };
    return element("button", properties, suggestion || word("delete"));
  });
}

function offerChoices({ clientX: x, clientY: y }) {
  const reach = 5; // a missing character's mark has no width
  choices.hidden = true;
  for (const typo of typos) {
    const hit = [...typo.mark.getClientRects()].find(
      (r) => x >= r.left - reach && x <= r.right + reach && y >= r.top && y <= r.bottom + reach,
    );
    if (!hit) continue;
    choices.replaceChildren(...buttons(typo));
    choices.hidden = false;
    const card = choices.offsetParent.getBoundingClientRect();
    const left = Math.min(hit.left - card.left - 8, card.width - choices.offsetWidth - 8);
    choices.style.left = `${Math.max(left, 0)}px`;
    choices.style.top = `${hit.bottom - card.top + 10}px`;
    return;
  }
}

const hideChoices = () => (choices.hidden = true);
document.addEventListener("click", (event) => (event.target === box ? offerChoices(event) : hideChoices()));
document.addEventListener("keydown", (event) => event.key === "Escape" && hideChoices());
document.getElementById("scroller").addEventListener("scroll", hideChoices);
