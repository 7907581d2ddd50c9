"use strict";

// What the browser keeps.
//
// A device is one browser's storage, which its pages and tabs share. It holds people, and knows who
// has it now. A person is a random code, with answers on any number of pages. Each answer has the
// time of its last change. No tab keeps a copy: each reads the device before it shows or changes it.
//
//   { holder: CODE or null, people: { CODE: { PAGE: { task, at, revision, answers } } } }
//
// `at` is the place of the item on the screen, and `revision` the time of the page's last change.

const PREFIX = "belcb-";
const DEVICE_KEY = `${PREFIX}device`;
let unsavedDevice = null; // It stands in for a storage that is missing or full.
let passedProbe = false;

const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
const newCode = () => hex(crypto.getRandomValues(new Uint8Array(4)));

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function storedKeys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  } catch {
    return [];
  }
}

// The probe stops once it has passed, so that a tab which only redraws writes nothing.
function canStore() {
  try {
    if (!passedProbe) {
      localStorage.setItem(`${PREFIX}probe`, "1");
      localStorage.removeItem(`${PREFIX}probe`);
      passedProbe = true;
    }
    return unsavedDevice === null;
  } catch {
    return false;
  }
}

// Release 0.2's pages have a key each. They may still be in use, so their answers are read from
// there, and become the device's own only when a page is changed here.
function readDevice() {
  const device = unsavedDevice ?? stored(DEVICE_KEY) ?? { holder: null, people: {} };
  for (const key of storedKeys().filter((key) => key !== DEVICE_KEY)) {
    const old = stored(key);
    if (!old?.reviewer) continue;
    const answers = old.answers.map((answer) => answer && { ...answer, time: 0 });
    const pages = (device.people[old.reviewer] ??= {});
    pages[key.slice(PREFIX.length)] ??= { at: old.at, revision: old.revision, answers, isOld: true };
  }
  return device;
}

// A device without people leaves nothing in the storage.
function writeDevice({ holder, people }) {
  const device = { holder, people: {} };
  for (const [code, pages] of Object.entries(people)) {
    const own = Object.entries(pages).filter(([, page]) => !page.isOld);
    if (own.length) device.people[code] = Object.fromEntries(own);
  }
  try {
    if (holder || Object.keys(device.people).length) localStorage.setItem(DEVICE_KEY, JSON.stringify(device));
    else localStorage.removeItem(DEVICE_KEY);
    unsavedDevice = null;
  } catch {
    unsavedDevice = device;
  }
}

// A code of null stands for a newcomer, who gets one with their first answer.
function handTo(code) {
  writeDevice({ ...readDevice(), holder: code });
}

function answersOn(pages) {
  return pages.flatMap((page) => page?.answers ?? []).filter(Boolean);
}

function lastTime(person) {
  return Math.max(0, ...Object.values(person).map((page) => page.revision));
}

// A person's times always grow, even if the device's clock is set back.
function nextTime(person) {
  return Math.max(Date.now(), lastTime(person) + 1);
}

function erasePerson(code) {
  const { people } = readDevice();
  delete people[code];
  writeDevice({ holder: null, people });
  // Release 0.2 keeps the code in a key of its own too.
  for (const key of storedKeys()) {
    if (stored(key) === code || stored(key)?.reviewer === code) localStorage.removeItem(key);
  }
}

function eraseEveryone() {
  writeDevice({ holder: null, people: {} });
  for (const key of storedKeys()) localStorage.removeItem(key);
}
