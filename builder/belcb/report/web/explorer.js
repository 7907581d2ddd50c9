// The item explorer. Strings become text nodes, so no item or name is ever read as markup.

const GROUPS_A_PAGE = 10;
const FEW_RUNS = 4;
const SHORTEST_ID = 6;
const TEXTS = ["premise", "hypothesis"];
const explorers = new Map();
let phrases;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function focusOn(place) {
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// A phrase in the page's language.
function say(english, values = {}) {
  const template = (document.documentElement.lang === "be" && phrases.get(english)) || english;
  return template.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}

// Letter case and marks over letters do not matter, so ў is у. Nor does the script of an i.
function fold(text) {
  const bare = text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
  return bare.replace(/і/g, "i").replace(/ł/g, "l").replace(/[’ʼ‘`]/g, "'");
}

// The text, with a mark around each place where one of the folded words stands.
function marked(text, words) {
  if (!words.length) return [text];
  const letters = text.match(/\P{M}\p{M}*|\p{M}+/gsu) ?? [];
  const folded = letters.map(fold);
  const owners = folded.flatMap((letter, at) => Array(letter.length).fill(at));
  const [whole, hits, parts] = [folded.join(""), new Set(), []];
  for (const word of words) {
    for (let at = whole.indexOf(word); at >= 0; at = whole.indexOf(word, at + 1)) {
      for (const owner of owners.slice(at, at + word.length)) hits.add(owner);
    }
  }
  letters.forEach((letter, at) => {
    if (!at || hits.has(at) !== hits.has(at - 1)) parts.push({ hit: hits.has(at), text: "" });
    parts.at(-1).text += letter;
  });
  return parts.map((part) => (part.hit ? element("mark", {}, part.text) : part.text));
}

function grouped(items, keyOf) {
  const groups = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item)).push(item);
  return [...groups.values()];
}

function isInId(word, id) {
  return word.length < SHORTEST_ID ? fold(id) === word : fold(id).includes(word);
}

const markedId = (id, words) => marked(id, words.filter((word) => isInId(word, id)));

// What a search looks in: only what the item shows, in the page's language.
function searchedText(item) {
  return fold([item.premise, item.hypothesis, ...item.facts.map(([, value]) => say(value))].join("\n"));
}

function matcher(query, words, data, judged) {
  const noAnswer = data.labels.length - 1;
  const outcome = {
    hardest: (item) => 2 * item.misses > data.models.length,
    wrong: (item) => judged.some((run) => run.answers[item.at] !== item.label),
    right: (item) => judged.every((run) => run.answers[item.at] === item.label),
    unanswered: (item) => judged.some((run) => run.answers[item.at] === noAnswer),
  }[query.get("show")];
  const slices = Object.keys(data.slices)
    .filter((name) => query.has(name))
    .map((name) => new Set(data.slices[name][query.get(name)]));
  const found = (item, word) =>
    item.text.includes(word) || isInId(word, item.id) || isInId(word, item.group_id ?? "");
  return (item) =>
    (!outcome || outcome(item)) &&
    (!query.has("label") || data.labels[item.label] === query.get("label")) &&
    slices.every((slice) => slice.has(item.at)) &&
    words.every((word) => found(item, word));
}

function passage(item, column, view) {
  const heading = column === "premise" ? say("Premise") : say("Hypothesis");
  const text = element("p", { lang: view.language }, ...marked(item[column], view.words));
  return element("div", { className: column }, element("small", {}, heading), text);
}

// Every run's answer, the chosen one's first. A long list is folded until a model is chosen.
function answers(item, { key, runs, names, chosen, labels }) {
  const lines = runs.map((run, at) => {
    const [given, sure] = [run.answers[item.at], run.sure[item.at]];
    const className = given === item.label ? "right" : "wrong";
    const said = `${given === item.label ? "✓" : "✗"} ${say(labels[given])}`;
    const answer = element("b", { className }, sure === null ? said : `${said} ${sure}%`);
    const title = element("span", {}, names[at]);
    return element("li", { className: run === chosen ? "chosen" : "" }, answer, title);
  });
  const list = element("ul", { className: "answers" }, ...lines);
  if (chosen || runs.length <= FEW_RUNS) return list;
  const tally = labels
    .map((name, label) => [name, runs.filter((run) => run.answers[item.at] === label).length])
    .filter(([, count]) => count)
    .map(([name, count]) => `${say(name)} ${count}`);
  const summary = element("summary", {}, say("Answers: {tally}", { tally: tally.join(", ") }));
  return element("details", { id: `${key}/answers-${item.at}` }, summary, list);
}

// Without their owners, as in `org/model`, unless that makes two alike.
function shortNames(runs) {
  const names = runs.map((run) => (document.documentElement.lang === "be" ? run.be : run.title));
  const short = names.map((name) => name.replace(/^[\w.-]+\//, ""));
  return new Set(short).size === names.length ? short : names;
}

function factsLine(facts, view, ...more) {
  const named = facts.map(([title, value]) => [`${say(title)}: `, ...marked(say(value), view.words)]);
  const parts = [...named, ...more.filter(Boolean).map((part) => [part])];
  return parts.flatMap((part, at) => (at ? [" · ", ...part] : part));
}

function itemRow(item, column, facts, view) {
  const total = view.models.length;
  const missed = total > 1 && say("missed by {count} of {total}", { count: item.misses, total });
  const href = `#${view.key}/items?${new URLSearchParams({ item: item.id })}`;
  const truth = element("span", { className: "tag truth" }, say(view.labels[item.label]));
  const about = factsLine(facts, view, missed, element("a", { href }, ...markedId(item.id, view.words)));
  const note = element("p", { className: "note" }, truth, " ", ...about);
  const body = element("div", {}, passage(item, column, view), note);
  const className = view.matches(item) ? "item match" : "item";
  const row = element("div", { className }, body, answers(item, view));
  row.dataset.id = item.id;
  return row;
}

// The text that items share stands once, above them: a premise, or a hypothesis where the
// premises differ. So do the facts that hold for the whole group.
function groupCard(group, view) {
  const [first] = group;
  const [byPremise, byHypothesis] = TEXTS.map((column) => grouped(group, (item) => item[column]));
  const flipped = byHypothesis.length < byPremise.length;
  const [shared, own] = flipped ? [...TEXTS].reverse() : TEXTS;
  const common = (fact) => group.every((item) => item.facts.some((its) => `${its}` === `${fact}`));
  const source = first.lines ? say("article, lines {lines}", first) : say("article");
  const link = first.url && element("a", { href: first.url, rel: "noreferrer" }, source);
  const isSought = view.words.some((word) => isInId(word, first.group_id ?? ""));
  const id = isSought && element("span", {}, ...markedId(first.group_id, view.words));
  const about = factsLine(first.facts.filter(common), view, first.licence, link, id);
  const row = (item) => itemRow(item, own, item.facts.filter((fact) => !common(fact)), view);
  const parts = (flipped ? byHypothesis : byPremise).map((items) =>
    element("div", { className: "shared" }, passage(items[0], shared, view), ...items.map(row)),
  );
  const top = element("p", { className: "note" }, ...about);
  const className = group.every(view.matches) ? "card group" : "card group mixed";
  const skip = element("a", { href: `#${view.key}`, className: "skip" }, say("Skip to the editions"));
  return element("div", { className }, top, ...parts, skip);
}

// Each chosen filter in full, as a button that clears it, and then one that clears them all.
function filterButtons(controls) {
  const chosen = controls.filter((control) => control.value);
  const clearing = (cleared, text) => {
    const onclick = () => {
      for (const control of cleared) control.value = "";
      focusOn(cleared[0].closest("section"));
      choose(cleared[0], "");
    };
    return element("button", { onclick }, text);
  };
  const buttons = chosen.map((control) => {
    const title = control.labels[0].firstChild.textContent.trim();
    return clearing([control], `${title}: ${control.selectedOptions?.[0].text ?? control.value} ✕`);
  });
  return chosen.length ? [...buttons, clearing(chosen, say("Clear all"))] : [];
}

// Gives the function that shows the items which the filters select, as far as the one it is given.
async function startExplorer(section) {
  phrases ??= new Map(Object.entries(await unpack(document.getElementById("/phrases"))));
  const data = await unpack(section.querySelector("script"));
  const [form, list, more, count] = ["form", ".groups", ".more", ".count"].map((selector) =>
    section.querySelector(selector),
  );
  const [controls, extent] = [[...form.elements], section.querySelector("[name=groups]")];
  const filters = () => new URLSearchParams(controls.filter((c) => c.value).map((c) => [c.name, c.value]));
  data.models = data.runs.filter((run) => !run.baseline);
  data.items.forEach((item, at) => {
    item.at = at;
    item.misses = data.models.filter((run) => run.answers[at] !== item.label).length;
  });
  const groups = grouped(data.items, (item) => item.group_id ?? item.id);
  let view, found, drawn, searchedIn;

  function showGroups(total) {
    while (list.children.length > total) list.lastChild.remove();
    extent.value = total;
    list.append(...found.slice(list.children.length, total).map((group) => groupCard(group, view)));
    more.hidden = list.children.length === found.length;
  }

  function search() {
    const query = filters();
    const { lang } = document.documentElement;
    if (`${lang} ${query}` === drawn) return;
    if (lang !== searchedIn) for (const item of data.items) item.text = searchedText(item);
    [drawn, searchedIn] = [`${lang} ${query}`, lang];
    section.querySelector(".chosen-filters").replaceChildren(...filterButtons(controls));
    const chosen = data.runs.find((run) => run.title === query.get("model"));
    const all = data.models.length ? data.models : data.runs;
    const runs = chosen ? [chosen, ...all.filter((run) => run !== chosen)] : all;
    const words = fold(query.get("text") ?? "").split(/\s+/).filter(Boolean);
    const matches = matcher(query, words, data, chosen ? [chosen] : all);
    const [key, language] = [section.closest(".board").id, section.dataset.language];
    view = { ...data, runs, names: shortNames(runs), chosen, words, matches, key, language };
    found = groups.filter((group) => group.some(matches));
    if (query.get("show") === "hardest") {
      const worst = (group) => Math.max(...group.filter(matches).map((item) => item.misses));
      found.sort((a, b) => worst(b) - worst(a));
    }
    const [shown, total] = [found.flat(), data.items.length];
    const matched = shown.filter(matches).length;
    const rest = matched < shown.length ? ` ${say("The other items of their groups are grey.")}` : "";
    count.textContent = say("{count} of {total} items match.", { count: matched, total }) + rest;
    list.replaceChildren();
  }

  form.addEventListener("input", () => (extent.value = GROUPS_A_PAGE));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    const before = list.children.length;
    showGroups(before + GROUPS_A_PAGE);
    choose(extent, extent.value);
    focusOn(list.children[before]);
    list.children[before].scrollIntoView();
  });

  return (id) => {
    search();
    const at = found.findIndex((group) => group.some((item) => item.id === id));
    const needed = Math.max(1, at + 1, Number(extent.value) || 0);
    showGroups(GROUPS_A_PAGE * Math.ceil(needed / GROUPS_A_PAGE));
  };
}

// Only the items of a board that has been shown are unpacked, since a report can hold many.
function explorerOf(board) {
  const section = board.querySelector(".explorer");
  if (section && !explorers.has(board)) explorers.set(board, startExplorer(section));
  return explorers.get(board);
}
