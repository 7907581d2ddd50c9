// The screens. Every word that a reviewer reads is in page.html.

const $ = (id) => document.getElementById(id);
const form = JSON.parse($("data").textContent);
const { items, practice } = form;
const labels = [...$("labels").children];
const FIRST_PLACE = -practice.length; // Places count from 0, and are negative during practice.
const LONG_BREAK = 15 * 60 * 1000; // After it, another person may be holding the device.
const DOUBLE_TAP = { time: 400, distance: 30 }; // In milliseconds and pixels.

let reviewer; // Whom this tab serves: a code, null for a newcomer, undefined until someone says.
let screen;
let at = FIRST_PLACE;
let tried = {}; // The labels chosen in practice, by place.
let sign = ""; // A minus that was typed, and waits for its digit.
let drawnRevision;
let hiddenSince = Infinity;
let lastTap;

const person = () => readDevice().people[reviewer] ?? {};
const myPage = () => person()[form.page] ?? { answers: [] };
const votesOn = (pages) => answersOn(pages).filter(isVote).length;
const hasPractised = () => Object.values(person()).some((page) => page.task === form.task);

function answerAt(place) {
  if (place < 0) return { ...NO_ANSWER, label: tried[place] ?? 0 };
  return myPage().answers[place] ?? NO_ANSWER;
}

// Nothing can be skipped: agreement on the easy items alone would be too high.
function firstUnlabelled() {
  const { answers } = myPage();
  const place = items.findIndex((_, index) => !answers[index]?.label);
  return place < 0 ? items.length : place;
}

function either(first, second, isFirst) {
  first.hidden = !isFirst;
  second.hidden = isFirst;
}

const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

// Who has the device

function serve(code) {
  reviewer = code;
  tried = {};
  at = myPage().at ?? (hasPractised() ? 0 : FIRST_PLACE);
  // Nothing of the last person stays in this tab.
  $("comment").value = "";
  for (const id of ["parts", "code", "people", "file"]) $(id).replaceChildren();
}

function takeOver(code) {
  if (code !== null && !readDevice().people[code]) return askWho();
  handTo(code);
  serve(code);
  go(at >= 0 ? "item" : "intro", at, "replaceState");
}

function askWho() {
  const isEmpty = !Object.keys(readDevice().people).length;
  serve(isEmpty ? null : undefined);
  show(isEmpty ? "intro" : "who");
}

// Another tab may have erased this one's reviewer, or handed the device over.
const isOurs = () => reviewer === readDevice().holder;

// A handler that runs only for the person who has the device.
const forHolder = (handler) => (event) => (isOurs() ? handler(event) : askWho());

function drawWho() {
  const { people } = readDevice();
  const codes = Object.keys(people).sort((a, b) => lastTime(people[b]) - lastTime(people[a]));
  const buttons = codes.map((code) => {
    const button = copyOf("person");
    const time = Math.max(0, ...answersOn(Object.values(people[code])).map((answer) => answer.time));
    button.querySelector(".code").textContent = code;
    button.querySelector(".count").textContent = votesOn([people[code][form.page]]);
    button.querySelector(".when").hidden = !time;
    button.querySelector("time").textContent = dayAndHour(new Date(time));
    button.onclick = () => takeOver(code);
    return button;
  });
  $("people").replaceChildren(...buttons);
}

function dayAndHour(date) {
  const parts = [date.getDate(), date.getMonth() + 1, date.getHours(), date.getMinutes()];
  const [day, month, hour, minute] = parts.map((part) => String(part).padStart(2, "0"));
  return `${day}.${month}, ${hour}:${minute}`;
}

function drawErase() {
  const { people } = readDevice();
  const others = Object.keys(people).filter((code) => code !== reviewer);
  const elsewhere = votesOn(Object.values(person())) - votesOn([myPage()]);
  $("mine").hidden = !people[reviewer];
  $("elsewhere").hidden = !elsewhere;
  $("elsewhere-count").textContent = elsewhere;
  $("everyones").hidden = !others.length;
  $("people-count").textContent = Object.keys(people).length;
}

function showErased() {
  askWho();
  $("erased").hidden = false;
}

// Moving between screens

// Each step is an entry in the browser's history, which holds no answer and no code.
function go(to, place = at, method = "pushState") {
  if (to === "item" && place < FIRST_PLACE) return go("intro", at, method);
  if (to === "item" && place >= items.length) return go("hand-in", at, method);
  at = Math.min(place, firstUnlabelled());
  history[method]({ screen: to, at }, "");
  const device = readDevice();
  const page = device.people[reviewer]?.[form.page];
  if (page && at >= 0) {
    page.at = at;
    writeDevice(device);
  }
  show(to);
}

function show(to) {
  screen = to;
  $("erased").hidden = true;
  draw();
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== screen;
  $(screen).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function draw() {
  drawnRevision = myPage().revision;
  $("no-storage").hidden = canStore();
  const drawings = { who: drawWho, intro: drawIntro, item: drawItem, "hand-in": drawHandIn, erase: drawErase };
  drawings[screen]();
}

function drawIntro() {
  either($("start-new"), $("start-again"), at === FIRST_PLACE && !myPage().answers.length);
  $("returning").hidden = reviewer !== null || !Object.keys(readDevice().people).length;
}

// An item

function drawItem() {
  const [list, index] = at < 0 ? [practice, at - FIRST_PLACE] : [items, at];
  either($("is-practice"), $("is-real"), at < 0);
  either($("feedback"), $("remarks"), at < 0);
  $("number").textContent = index + 1;
  $("total").textContent = $("progress").max = list.length;
  $("premise").textContent = list[index].premise;
  $("hypothesis").textContent = list[index].hypothesis;
  $("comment").value = answerAt(at).comment;
  drawAnswer();
}

function drawAnswer() {
  sign = "";
  const { label, unnatural, comment } = answerAt(at);
  labels.forEach((button, index) => button.setAttribute("aria-pressed", label === index + 1));
  $("unnatural").checked = unnatural;
  $("comment-full").hidden = comment.length < $("comment").maxLength;
  $("next").disabled = !label;
  $("progress").value = at < 0 ? Object.keys(tried).length : votesOn([myPage()]);
  $("explained").hidden = !label;
  if (at < 0 && label) {
    const example = practice[at - FIRST_PLACE];
    const chosen = labels[label - 1].querySelector("b").textContent;
    either($("right"), $("wrong"), example.right.includes(chosen));
    $("expected").textContent = example.label;
    $("explanation").textContent = example.explanation;
  }
}

function answer(change) {
  if (at >= 0) record(change);
  else if (change.label) tried[at] = change.label;
  drawAnswer();
  if (at < 0) $("feedback").scrollIntoView({ block: "nearest" });
}

function record(change) {
  const device = readDevice();
  device.holder = reviewer ??= newCode();
  const pages = (device.people[reviewer] ??= {});
  const time = nextTime(pages);
  const answers = pages[form.page]?.answers ?? [];
  answers[at] = { ...NO_ANSWER, ...answers[at], ...change, time };
  pages[form.page] = { task: form.task, at, revision: time, answers };
  writeDevice(device);
  $("no-storage").hidden = unsavedDevice === null;
}

// The bar at the foot would cover it.
function revealComment() {
  $("remarks").scrollIntoView({ block: "nearest" });
}

function pressKey(event) {
  if (screen !== "item" || event.target === $("comment")) return;
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey) return;
  const keys = { 5: $("unnatural"), ArrowLeft: $("back"), ArrowRight: $("next") };
  const onOtherButton = event.target.matches("button:not([aria-pressed=true])");
  if (!onOtherButton) keys.Enter = $("next");
  const labelOf = (typed) => labels.find(({ dataset }) => dataset.keys === typed);
  const control = keys[event.key] || labelOf(sign + event.key) || labelOf(event.key);
  if (event.key === "-") sign = "-";
  if (!control) return;
  event.preventDefault();
  control.focus(); // So that Enter, next, does not press the label that had the focus before.
  control.click();
}

// Handing in

function drawHandIn() {
  const texts = handInTexts(form, reviewer, myPage());
  $("done").textContent = votesOn([myPage()]);
  $("code").textContent = reviewer;
  $("ways").hidden = !texts.length;
  either($("thanks"), $("nothing-yet"), texts.length > 0);
  $("several").hidden = texts.length < 2;
  $("saved").hidden = true;
  $("leaving").hidden = reviewer === null;
  $("parts").replaceChildren(...texts.map((text, index) => partToCopy(text, index + 1, texts.length)));
}

function partToCopy(text, number, parts) {
  const part = copyOf("part");
  const find = (selector) => part.querySelector(selector);
  find("textarea").value = text;
  find(".which").hidden = parts === 1;
  find(".which span").textContent = number;
  find("button").onclick = forHolder(() => {
    find("textarea").select();
    find("textarea").setSelectionRange(0, text.length);
    // navigator.clipboard is missing over plain HTTP and in messengers' own browsers.
    either(find(".copied"), find(".not-copied"), document.execCommand("copy"));
  });
  return part;
}

function saveFile() {
  const text = handInTexts(form, reviewer, myPage()).join("\n\n") + "\n";
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  link.download = $("file").textContent = `adkazy-${reviewer}-${form.page}.txt`;
  link.click();
  $("saved").hidden = false;
  $("saved").scrollIntoView({ block: "nearest" });
}

// Shows what other tabs have done.
function catchUp() {
  if (!isOurs()) askWho();
  else if (myPage().revision !== drawnRevision) draw();
}

labels.forEach((button, index) => (button.onclick = forHolder(() => answer({ label: index + 1 }))));
$("unnatural").onchange = forHolder(() => {
  answer({ unnatural: $("unnatural").checked });
  revealComment();
});
$("comment").oninput = forHolder(() => {
  answer({ comment: $("comment").value });
  revealComment();
});
$("comment").onfocus = revealComment;
$("start").onclick = $("resume").onclick = forHolder(() => go("item"));
$("back").onclick = forHolder(() => go("item", at - 1));
$("next").onclick = forHolder(() => go("item", at + 1));
$("help").onclick = forHolder(() => go("intro"));
$("stop").onclick = forHolder(() => go("hand-in"));
$("save").onclick = forHolder(saveFile);
$("newcomer").onclick = $("hand-over").onclick = () => takeOver(null);
$("returning").onclick = askWho;
$("to-erase").onclick = forHolder(() => go("erase"));
$("to-erase-all").onclick = () => go("erase");
$("keep").onclick = () => history.back();
$("erase-mine").onclick = forHolder(() => {
  erasePerson(reviewer);
  showErased();
});
$("erase-all").onclick = () => {
  eraseEveryone();
  showErased();
};

// The second tap of a double tap would land on whatever the first one brought under the finger.
function dropDoubleTap(event) {
  if (!event.detail) return; // It came from a key.
  const tap = { time: event.timeStamp, x: event.clientX, y: event.clientY, screen, at };
  const isSoon = lastTap && tap.time - lastTap.time < DOUBLE_TAP.time;
  const isNear = isSoon && Math.hypot(tap.x - lastTap.x, tap.y - lastTap.y) < DOUBLE_TAP.distance;
  if (isNear && (lastTap.screen !== screen || lastTap.at !== at)) {
    event.preventDefault();
    event.stopPropagation();
  } else lastTap = tap;
}

function followHistory({ state }) {
  // Only its button leads to erasing.
  const to = state?.screen === "erase" ? "hand-in" : state?.screen;
  if (isOurs()) go(to ?? "intro", state?.at, "replaceState");
  else askWho();
}

function hideOrReturn() {
  if (document.hidden) hiddenSince = Date.now();
  else if (reviewer && Date.now() - hiddenSince > LONG_BREAK) askWho();
  else catchUp();
}

function start() {
  addEventListener("click", dropDoubleTap, { capture: true });
  addEventListener("keydown", pressKey);
  addEventListener("popstate", followHistory);
  addEventListener("storage", (event) => [DEVICE_KEY, null].includes(event.key) && catchUp());
  addEventListener("resize", () => document.activeElement === $("comment") && revealComment());
  document.addEventListener("visibilitychange", hideOrReturn);
  addEventListener("beforeunload", (event) => {
    if (unsavedDevice && Object.keys(unsavedDevice.people).length) event.preventDefault();
  });
  $("start").hidden = false;
  askWho();
}

history.scrollRestoration = "manual";
$("no-script").hidden = true;
// A file that touches the storage before its first frame, even just to listen, is now and then
// given an empty one by Chromium, which silently keeps nothing.
requestAnimationFrame(start);
