// The address holds the whole view: #EDITION/PLACE?VIEW&item=ID&lang=be
// Its entry in the history adds how far the place stood from the top of the screen.

const root = document.documentElement;
const boards = [...document.querySelectorAll(".board")];
const firstBoard = document.getElementById(document.querySelector("main").dataset.first);
const notice = document.querySelector(".unknown");
const browserLanguage = navigator.languages.map((tag) => tag.split("-")[0]).find(isLanguage) ?? "en";
let board = firstBoard;
let showing = 0; // How many calls of `show` are under way. Until they end, no place is noted.
let isPlaceDue = false;

function isLanguage(code) {
  return ["be", "en"].includes(code);
}

function readAddress(hash = location.hash) {
  const [, path, query] = hash.match(/^#?([^?]*)\??(.*)/s);
  // Browsers encode the letters of a name such as `навіны`. This decodes without ever throwing.
  const [key, place = ""] = new URLSearchParams(`path=${path}`).get("path").split("/");
  return { key, place, query: new URLSearchParams(query) };
}

// English in an English browser is left unsaid, so that a link opens in its reader's language.
function hashOf({ key, place, query }) {
  const all = new URLSearchParams(query);
  if (root.lang === "be" || browserLanguage === "be") all.set("lang", root.lang);
  return `#${key}${place && "/"}${place}${`${all}` && "?"}${all}`;
}

// A place of the shown board, or one such as `submit` that all boards share.
function sectionOf({ key, place }) {
  const ids = place ? [`${board.id}/${place}`, `/${place}`] : [key];
  return ids.map((id) => document.getElementById(id)).find(Boolean);
}

function itemOf({ query }) {
  return [...board.querySelectorAll(".item")].find((item) => item.dataset.id === query.get("item"));
}

const targetOf = (address) => itemOf(address) ?? sectionOf(address);
const topOf = (target) => target.getBoundingClientRect().top;

// Drawing

function setLanguage(language) {
  if (language === root.lang) return;
  root.lang = language;
  for (const text of document.querySelectorAll("[data-be]")) {
    [text.textContent, text.dataset.be] = [text.dataset.be, text.textContent];
  }
  for (const named of document.querySelectorAll("[data-be-label]")) {
    const other = named.getAttribute("aria-label");
    named.setAttribute("aria-label", named.dataset.beLabel);
    named.dataset.beLabel = other;
  }
}

function showBoard(key) {
  board = boards.find((other) => other.id === key) ?? firstBoard;
  for (const other of boards) other.hidden = other !== board;
  for (const tab of board.querySelectorAll(".tabs a")) {
    const current = tab.closest(".editions") ? board.dataset.edition : board.id;
    tab.setAttribute("aria-current", readAddress(tab.hash).key === current);
  }
}

// Draws the board as its controls say, with enough of the items to hold `item`.
async function drawBoard(item) {
  const drawn = board;
  drawLeaderboard(drawn);
  drawPairs(drawn);
  (await explorerOf(drawn))?.(item);
  drawBoxes(drawn);
  pointLinks();
}

// A link within the page keeps the language, and within its board the view too, so that copying it
// gives the same as following it. A link with filters of its own replaces the chosen ones.
function pointLinks() {
  const view = readView(board);
  const filters = [...board.querySelectorAll("form [name]")].map((control) => control.name);
  for (const link of document.querySelectorAll("a[href^='#']")) {
    if (link.closest(".board[hidden]")) continue;
    const { key, place, query: own } = readAddress((link.dataset.to ??= link.hash));
    const query = new URLSearchParams([board.id, ""].includes(key) ? view : "");
    if (filters.some((name) => own.has(name))) [...filters, "groups"].forEach((name) => query.delete(name));
    own.forEach((value, name) => query.set(name, value));
    link.setAttribute("href", hashOf({ key: key || board.id, place, query }));
  }
}

// Names whatever the address asked for and the page does not show.
function tellUnknown(address) {
  const { key, place, query } = address;
  const shown = new Map(controlsOf(board).map((control) => [control.name, valueOf(control)]));
  shown.set("item", itemOf(address)?.dataset.id).set("lang", root.lang);
  const missed = [...query].filter(([name, value]) => shown.get(name) !== value);
  const lost = missed.map(([name, value]) => `${name}=${value}`);
  if (key && key !== board.id) lost.unshift(key);
  else if (place && !sectionOf(address)) lost.unshift(place);
  notice.querySelector("b").textContent = lost.join(", ");
  notice.hidden = !lost.length;
}

// Makes the page what the address says. An entry that the reader returns to has its offset.
async function show() {
  const [address, offset] = [readAddress(), history.state?.offset];
  showing += 1;
  showBoard(address.key);
  writeView(board, address.query);
  try {
    await drawBoard(address.query.get("item"));
  } finally {
    showing -= 1;
    const target = targetOf(address);
    tellUnknown(address);
    if (!target) scrollTo(0, 0);
    else if (offset !== undefined) scrollBy(0, topOf(target) - offset);
    else reveal(target);
    if (target) focusOn(target);
  }
}

function reveal(target) {
  if (target.matches("details")) target.open = true;
  // The text that an item shares stands above it, and comes into view too if there is room.
  target.closest(".shared")?.scrollIntoView();
  target.scrollIntoView({ block: target.matches(".item") ? "nearest" : "start" });
}

// Keeping the place

// The last place whose top has reached the upper part of the screen.
function placeInView() {
  const places = document.querySelectorAll("header, main > section, .board:not([hidden])");
  const within = (place) => place.querySelectorAll("section, section > details[open], .item");
  const all = [...places].flatMap((place) => [place, ...within(place)]);
  return all.findLast((place) => topOf(place) < innerHeight / 4) ?? all[0];
}

// The address follows the scrolling, once the place that it names has left the screen.
function placeToName() {
  if (scrollY === 0) return document.querySelector("header");
  const [named, place] = [targetOf(readAddress()), placeInView()];
  const box = named?.getBoundingClientRect();
  const isInView = box && box.bottom > innerHeight / 8 && box.top < innerHeight;
  // A link would open a box that it names.
  return isInView && named.open !== false && !named.contains(place) ? named : place;
}

function keepPlace(target = placeToName()) {
  if (showing) return;
  const query = readView(board);
  if (target.dataset.id) query.set("item", target.dataset.id);
  const hash = hashOf({ key: board.id, place: placeOf(target), query });
  history.replaceState({ offset: topOf(target) }, "", hash);
}

// Browsers refuse to change the history more than some ten times a second.
function keepPlaceSoon() {
  if (isPlaceDue) return;
  isPlaceDue = true;
  setTimeout(() => {
    isPlaceDue = false;
    keepPlace();
  }, 200);
}

// What a reader does

function follow(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  keepPlace();
  history.pushState({}, "", link.hash);
  show();
}

async function changeView({ target }) {
  if (target.name !== "open") notice.hidden = true;
  await drawBoard();
  keepPlace(target.closest("section") ?? undefined);
}

async function switchLanguage() {
  const before = placeToName();
  const [offset, item] = [topOf(before), before.dataset.id];
  setLanguage(root.lang === "be" ? "en" : "be");
  await drawBoard(item);
  // Items are drawn anew.
  const place = item ? itemOf({ query: new Map([["item", item]]) }) : before;
  if (place) scrollBy(0, topOf(place) - offset);
  keepPlace(place);
}

// The language is the reader's and no part of the history, so Back and Forward keep it.
// Only an address that comes from outside sets it.
function arrive(isFromOutside) {
  const address = readAddress();
  const asked = address.query.get("lang");
  if (isFromOutside && isLanguage(asked)) setLanguage(asked);
  if ((asked ?? browserLanguage) !== root.lang) {
    address.query.delete("lang");
    history.replaceState(history.state, "", hashOf(address));
  }
  show();
}

history.scrollRestoration = "manual";
root.classList.add("live");
boards.forEach(startLeaderboard);
boards.forEach(startBoxes);
document.querySelectorAll(".language").forEach((button) => (button.onclick = switchLanguage));
notice.querySelector("button").onclick = () => (notice.hidden = true);
addEventListener("click", follow);
addEventListener("input", changeView);
addEventListener("toggle", () => showing || noteBoxes(board), { capture: true });
addEventListener("popstate", ({ state }) => arrive(state === null));
addEventListener("scroll", keepPlaceSoon);
setLanguage(browserLanguage);
arrive(true);
