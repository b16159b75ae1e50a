// Results as elements. Texts and labels only ever become text nodes.

import { knows, word } from "./words.js";

const TONES = ["positive", "negative", "neutral"];
const FIRST = ["sentiment", "question", "aspect"];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const quiet = (text, tag = "span") => element(tag, { className: "quiet" }, text);
const toneOf = (label) => (TONES.includes(label) ? label : "");
const percent = (share) => `${Math.floor(share * 100)}%`;

/** A card for each task but typos, which the editor shows. `answer` is null until there is one. */
export function cards(tasks, answer) {
  const shown = new Set([...FIRST.filter((task) => tasks.includes(task)), ...tasks]);
  shown.delete("typo");
  return [...shown].map((task) => {
    const result = answer?.results[task];
    const card = element("section", { className: "card" }, element("h2", {}, word(task)));
    card.dataset.task = task;
    card.append(result ? finding(result, answer.text) : quiet("—", "p"));
    return card;
  });
}

function finding(result, text) {
  if (result.skipped) return quiet(word(result.skipped), "p");
  return result.aspects ? aspects(result.aspects, [...text]) : verdict(result);
}

function verdict({ label, labels = [label], fine_label: fine, probability }) {
  const name = element("strong", {}, labels.map(word).join(", ") || "—");
  const line = element("p", { className: "verdict" }, name);
  const whole = element("div", { className: toneOf(label) }, line);
  if (knows(fine)) line.append(quiet(word(fine)));
  if (probability != null) {
    const share = element("div", {});
    share.style.width = percent(probability);
    line.append(quiet(percent(probability)));
    whole.append(element("div", { className: "bar" }, share));
  }
  return whole;
}

function aspects(found, codePoints) {
  if (!found.length) return quiet(word("noAspects"), "p");
  const list = element("ul", { className: "aspects" });
  for (const { aspect, sentiment, start, end } of found) {
    const tag = element("span", { className: "tag" }, `${word(aspect)} · ${word(sentiment)}`);
    const clause = element("span", { lang: "zh-CN" }, codePoints.slice(start, end).join(""));
    list.append(element("li", { className: toneOf(sentiment) }, tag, clause));
  }
  return list;
}
