// Ask the server about the text whenever it rests, and show only the answer to the latest one.

import * as editor from "./editor.js";
import { cards, element } from "./results.js";
import { EXAMPLES, knows, language, switchLanguage, word } from "./words.js";

const [REST_MS, RETRY_MS, TIMEOUT_MS] = [150, 2000, 20_000];
const PASSING = ["gone", "unavailable", "queue_full"];

const $ = (id) => document.getElementById(id);
const box = $("text");

let tasks = [];
let answer = null; // { text, results, milliseconds }
let problem = null; // { reason, detail }
let token = sessionStorage.getItem("token");
let composing = false;
let asking = new AbortController();
let timer;

/** Throws the server's { reason, detail }, or any other error if something else answered. */
async function call(path, signal, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    signal,
  });
  const content = await response.json();
  if (!response.ok) throw content;
  return content;
}

async function ask() {
  const own = (asking = new AbortController());
  const deadline = setTimeout(() => own.abort("late"), TIMEOUT_MS);
  const text = box.value;
  let [answered, failed] = [null, null];
  try {
    // After a failure too, as the server may have come back with other tasks.
    if (problem || !tasks.length) ({ tasks } = await call("v1/tasks", own.signal));
    if (text.trim()) {
      const began = performance.now();
      const results = await call("v1/analyze", own.signal, { text, tasks });
      answered = { text, results, milliseconds: performance.now() - began };
    }
  } catch (error) {
    failed = error?.reason ? error : { reason: "gone" };
  }
  clearTimeout(deadline);
  if (own !== asking) return; // the text has changed since
  const tasksChanged = failed?.reason === "unknown_task" && !problem;
  [answer, problem] = [answered, failed];
  if (tasksChanged) return ask();
  if (PASSING.includes(problem?.reason)) timer = setTimeout(ask, RETRY_MS);
  $("results").ariaBusy = "false";
  editor.showTypos(answer?.results.typo);
  draw();
}

function askSoon() {
  clearTimeout(timer);
  asking.abort();
  asking = new AbortController();
  $("results").ariaBusy = "true";
  // Pinyin that is still being composed is not the text.
  if (!composing) timer = setTimeout(ask, REST_MS);
}

function draw() {
  const locked = problem?.reason === "unauthorized";
  $("login").hidden = !locked;
  $("problem").hidden = !problem || (locked && !token);
  $("problem").textContent = problem && (knows(problem.reason) ? word(problem.reason) : problem.detail);
  $("timing").textContent = answer && `${Math.round(answer.milliseconds)} ms`;
  $("results").replaceChildren(...cards(tasks, answer));
}

function translate() {
  document.documentElement.lang = language();
  for (const each of document.querySelectorAll("[data-word]")) each.textContent = word(each.dataset.word);
  box.placeholder = word("placeholder");
  editor.draw();
  draw();
}

for (const [name, text] of Object.entries(EXAMPLES)) {
  const onclick = () => editor.replace(0, box.value.length, text);
  const button = element("button", { type: "button", onclick });
  button.dataset.word = name;
  $("examples").lastElementChild.append(button);
}
box.addEventListener("input", () => {
  editor.followEdit();
  askSoon();
});
for (const type of ["compositionstart", "compositionend"]) {
  box.addEventListener(type, () => {
    composing = type === "compositionstart";
    askSoon();
  });
}
$("language").addEventListener("click", () => {
  switchLanguage();
  translate();
});
$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", (token = $("token").value.trim()));
  box.focus();
  askSoon();
});

editor.followEdit(); // the browser may have restored a text
translate();
askSoon();
