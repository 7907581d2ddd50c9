"use strict";
// Every word that a reviewer reads is in page.html. review/page.py reads what `encode` writes.
const $ = (id) => document.getElementById(id);
const { page, format, items, practice, maxText } = JSON.parse($("data").textContent);
const labels = [...$("labels").children];
const KEY = `belcb-${page}`, REVIEWER_KEY = "belcb-reviewer", MARKER = "BELCB";
const NO_ANSWER = { label: 0, unnatural: false, comment: "" };

// Labels count from 1. `at` is the item on the screen, and is negative during practice.
const fresh = () => ({ reviewer: "", revision: 0, at: -practice.length, answers: [] });
let state = stored(KEY) || fresh();
let at = state.at;
let tried = {};
let sign = ""; // A minus that was typed, and waits for its digit.

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

// A value of null removes its key.
function store(values) {
  try {
    for (const [key, value] of Object.entries(values)) {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
    }
    $("no-storage").hidden = true;
  } catch {
    $("no-storage").hidden = false;
  }
}

function catchUpWithOtherTabs() {
  const latest = stored(KEY);
  if (latest && latest.revision > state.revision) state = latest;
}

function answer(change) {
  if (at < 0) {
    tried[at] = change.label || tried[at];
  } else {
    catchUpWithOtherTabs();
    // One code for all pages in a browser, so that one person is one reviewer.
    state.reviewer = state.reviewer || stored(REVIEWER_KEY) || hex(crypto.getRandomValues(new Uint8Array(4)));
    state.answers[at] = { ...NO_ANSWER, ...state.answers[at], ...change };
    state.revision += 1;
    state.at = at;
    store({ [KEY]: state, [REVIEWER_KEY]: state.reviewer });
  }
  showAnswer();
  if (at < 0) $("feedback").scrollIntoView({ block: "nearest" });
}

const current = () => (at < 0 ? { ...NO_ANSWER, label: tried[at] || 0 } : state.answers[at] || NO_ANSWER);
const done = () => state.answers.filter((given) => given && given.label).length;

function show(screen) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== screen;
  $(screen).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function either(first, second, isFirst) {
  first.hidden = !isFirst;
  second.hidden = isFirst;
}

function showIntro() {
  either($("start-new"), $("start-again"), at === -practice.length && !state.revision);
  show("intro");
}

function go(place) {
  if (place < -practice.length) return showIntro();
  if (place >= items.length) return showHandIn();
  catchUpWithOtherTabs();
  state.at = at = place;
  if (state.revision) store({ [KEY]: state });
  const [list, index] = at < 0 ? [practice, at + practice.length] : [items, at];
  either($("is-practice"), $("is-real"), at < 0);
  either($("feedback"), $("remarks"), at < 0);
  $("number").textContent = index + 1;
  $("total").textContent = $("progress").max = list.length;
  $("premise").textContent = list[index].premise;
  $("hypothesis").textContent = list[index].hypothesis;
  $("comment").value = current().comment;
  showAnswer();
  show("item");
}

function showAnswer() {
  sign = "";
  const { label, unnatural } = current();
  labels.forEach((button, n) => button.setAttribute("aria-pressed", label === n + 1));
  $("unnatural").checked = unnatural;
  // Nothing can be skipped: agreement on the easy items alone would be too high.
  $("next").disabled = !label;
  $("progress").value = at < 0 ? Object.values(tried).filter(Boolean).length : done();
  $("explained").hidden = !label;
  if (at < 0) {
    const example = practice[at + practice.length];
    either($("right"), $("wrong"), label > 0 && example.right.includes(labels[label - 1].querySelector("b").textContent));
    $("expected").textContent = example.label;
    $("explanation").textContent = example.explanation;
  }
}

function showHandIn() {
  catchUpWithOtherTabs();
  const texts = handIns();
  $("done").textContent = done();
  $("code").textContent = state.reviewer;
  $("ways").hidden = !texts.length;
  $("several").hidden = texts.length < 2;
  $("parts").replaceChildren(...texts.map((text, n) => partToCopy(text, n + 1, texts.length)));
  show("hand-in");
}

function partToCopy(text, number, parts) {
  const part = $("part").content.firstElementChild.cloneNode(true);
  const find = (selector) => part.querySelector(selector);
  find("textarea").value = text;
  find(".which").hidden = parts === 1;
  find(".which span").textContent = number;
  find("button").onclick = () => {
    find("textarea").select();
    find("textarea").setSelectionRange(0, text.length);
    // navigator.clipboard is missing over plain HTTP and in messengers' own browsers.
    either(find(".copied"), find(".not-copied"), document.execCommand("copy"));
  };
  return part;
}

// The answers as texts that each fit one message, and can each be read alone.
function handIns() {
  const slices = [];
  for (let n = 0; n < state.answers.length; n++) {
    const last = slices[slices.length - 1];
    if (last && encode(last.first, n + 1, items.length, items.length).length <= maxText) last.end = n + 1;
    else slices.push({ first: n, end: n + 1 });
  }
  return slices.map(({ first, end }, n) => encode(first, end, n + 1, slices.length));
}

function encode(first, end, part, parts) {
  const { reviewer, revision } = state;
  const record = { format_version: format, page, reviewer, revision, part, parts, first, marks: "", comments: {} };
  for (let n = first; n < end; n++) {
    const { label, unnatural, comment } = state.answers[n] || NO_ANSWER;
    record.marks += (label + (labels.length + 1) * unnatural).toString(36);
    if (comment.trim()) record.comments[n] = comment.replace(/[\p{Cc}\p{Cs}]/gu, " ").trim();
  }
  const bytes = new TextEncoder().encode(JSON.stringify(record));
  const digits = (hex(bytes) + crc32(bytes).toString(16).padStart(8, "0")).match(/.{1,32}/g);
  return `Belarusian CB, ${reviewer}, ${part}/${parts}: ${MARKER} BEGIN ${digits.join(" ")} ${MARKER} END`;
}

const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

function crc32(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

labels.forEach((button, n) => (button.onclick = () => answer({ label: n + 1 })));
$("unnatural").onchange = () => answer({ unnatural: $("unnatural").checked });
$("comment").oninput = () => answer({ comment: $("comment").value });
$("start").onclick = $("resume").onclick = () => go(at);
$("back").onclick = () => go(at - 1);
$("next").onclick = () => go(at + 1);
$("help").onclick = showIntro;
$("stop").onclick = showHandIn;
$("save").onclick = () => {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([handIns().join("\n\n") + "\n"], { type: "text/plain" }));
  link.download = `adkazy-${state.reviewer}-${page}.txt`;
  link.click();
};
$("erase").onclick = () => {
  store({ [KEY]: null, [REVIEWER_KEY]: null });
  state = fresh();
  at = state.at;
  tried = {};
  document.querySelector("details").open = false;
  showIntro();
};

addEventListener("keydown", (event) => {
  if ($("item").hidden || event.target === $("comment")) return;
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  const keys = { 5: $("unnatural"), ArrowLeft: $("back"), ArrowRight: $("next") };
  if (event.target.tagName !== "BUTTON") keys.Enter = $("next");
  const button = (typed) => labels.find(({ dataset }) => dataset.keys === typed);
  const control = keys[event.key] || button(sign + event.key) || button(event.key);
  if (event.key === "-") sign = "-";
  if (control) {
    event.preventDefault();
    control.click();
  }
});
addEventListener("beforeunload", (event) => {
  if (state.revision && !$("no-storage").hidden) event.preventDefault();
});

$("no-script").hidden = true;
$("start").hidden = false;
store({ "belcb-probe": 1 });
if ($("no-storage").hidden) store({ "belcb-probe": null });
if (state.revision) go(at);
else showIntro();
