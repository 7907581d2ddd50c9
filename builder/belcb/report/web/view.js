"use strict";

// A board's view is the values of its named controls: filters, order, pairs, open boxes, and
// how many groups of items are shown. As a query, it holds only those that differ from the start.

const controlsOf = (board) => [...board.querySelectorAll("[name]")];
const valueOf = (control) => (control.type === "checkbox" ? (control.checked ? "on" : "") : control.value);
const startOf = (control) => (control.matches("select") ? control.options[0].value : control.defaultValue);

function readView(board) {
  const changed = controlsOf(board).filter((control) => valueOf(control) !== startOf(control));
  return new URLSearchParams(changed.map((control) => [control.name, valueOf(control)]));
}

// A value that a control does not offer leaves it at its start.
function writeView(board, query) {
  for (const control of controlsOf(board)) {
    const value = query.get(control.name) ?? startOf(control);
    if (control.type === "checkbox") control.checked = value === "on";
    else control.value = value;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
}

// Changes a control as a reader would.
function choose(control, value) {
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

const placeOf = (target) => target.closest("[id]").id.split("/")[1] ?? "";
const boxesOf = (board) => [...board.querySelectorAll("details[id]")];
const openPlaces = (board) => boxesOf(board).filter((box) => box.open).map(placeOf).join(" ");

function startBoxes(board) {
  board.querySelector("[name=open]").defaultValue = openPlaces(board);
}

function noteBoxes(board) {
  const control = board.querySelector("[name=open]");
  if (control.value !== openPlaces(board)) choose(control, openPlaces(board));
}

function drawBoxes(board) {
  const control = board.querySelector("[name=open]");
  const wanted = control.value.split(" ");
  for (const box of boxesOf(board)) box.open = wanted.includes(placeOf(box));
  control.value = openPlaces(board);
}
