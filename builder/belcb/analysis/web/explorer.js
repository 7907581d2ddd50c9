const GROUPS_A_PAGE = 10;
const NO_ANSWER = 3;
const FEW_RUNS = 4;

// Strings become text nodes, so no item or name is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function searchable(text) {
  return text.normalize().toLowerCase().replace(/[’ʼ]/g, "'");
}

// Groups in the dataset's order. Each item knows its position and how many models miss it.
function readGroups(data, models) {
  const groups = new Map();
  data.items.forEach((item, at) => {
    const misses = models.filter((run) => run.answers[at] !== item.label).length;
    const text = searchable([item.id, item.group_id, item.premise, item.hypothesis].join("\n"));
    const key = item.group_id ?? item.id;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push({ ...item, at, misses, text });
  });
  return [...groups.values()];
}

function matcher(form, runs, modelCount) {
  const { show, label, text } = form.elements;
  const columns = [...form.querySelectorAll("[data-column]")].filter((select) => select.value);
  const words = searchable(text.value.trim());
  const outcome = {
    "": () => true,
    hardest: (item) => 2 * item.misses > modelCount,
    wrong: (item) => runs.some((run) => run.answers[item.at] !== item.label),
    right: (item) => runs.every((run) => run.answers[item.at] === item.label),
    unanswered: (item) => runs.some((run) => run.answers[item.at] === NO_ANSWER),
  }[show.value];
  return (item) =>
    outcome(item) &&
    (label.value === "" || item.label === Number(label.value)) &&
    columns.every((select) => item[select.name] === select.value) &&
    item.text.includes(words);
}

function passage(item, column) {
  const text = element("p", { lang: "be" }, item[column]);
  return element("div", { className: column }, element("small", {}, column), text);
}

function answers(item, runs, labels) {
  const lines = runs.map((run) => {
    const [given, sure] = [run.answers[item.at], run.confidence[item.at]];
    const className = given === item.label ? "right" : "wrong";
    const said = `${given === item.label ? "✓" : "✗"} ${labels[given]}`;
    const answer = element("b", { className }, sure === null ? said : `${said} ${sure}%`);
    return element("li", {}, answer, element("span", {}, run.title));
  });
  const list = element("ul", { className: "answers" }, ...lines);
  if (runs.length <= FEW_RUNS) return list;
  const tally = labels
    .map((name, label) => [name, runs.filter((run) => run.answers[item.at] === label).length])
    .filter(([, count]) => count)
    .map(([name, count]) => `${name} ${count}`);
  return element("details", {}, element("summary", {}, `Answers: ${tally.join(", ")}`), list);
}

function facts(item) {
  const person = item.person && `person: ${item.person}`;
  const review = item.review !== "none" && item.review && `review: ${item.review}`;
  return [item.kind, item.predicate, item.predicate_class, item.operator, person, review];
}

// What all of a group's items share stands once, on top: a triple's premise, or in the
// commitment edition its hypothesis.
function groupCard(group, view) {
  const [first] = group;
  const texts = ["premise", "hypothesis"];
  const shared = texts.find((column) => group.every((item) => item[column] === first[column]));
  const common = facts(first).filter((fact) => group.every((item) => facts(item).includes(fact)));
  const about = [first.source, ...common, first.licence].filter(Boolean).join(" · ");
  const top = element("p", { className: "note" }, about);
  if (first.url) top.append(" · ", element("a", { href: first.url, rel: "noreferrer" }, "article"));

  const items = group.map((item) => {
    const own = facts(item).filter((fact) => fact && !common.includes(fact));
    const missed = view.modelCount > 1 ? [`missed by ${item.misses} of ${view.modelCount}`] : [];
    const truth = element("span", { className: "tag truth" }, view.labels[item.label]);
    const body = element(
      "div",
      {},
      ...texts.filter((column) => column !== shared).map((column) => passage(item, column)),
      element("p", { className: "note" }, truth, " ", [...own, ...missed, item.id].join(" · ")),
    );
    const className = view.matches(item) ? "item match" : "item";
    return element("div", { className }, body, answers(item, view.runs, view.labels));
  });
  const head = shared ? [passage(first, shared)] : [];
  return element("div", { className: "card group" }, top, ...head, ...items);
}

function startExplorer(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const [form, list, more, count] = ["form", ".groups", ".more", ".count"].map((selector) =>
    section.querySelector(selector),
  );
  const models = data.runs.filter((run) => !run.baseline);
  const groups = readGroups(data, models);
  let view, found;

  function showMore() {
    const next = found.slice(list.children.length, list.children.length + GROUPS_A_PAGE);
    list.append(...next.map((group) => groupCard(group, view)));
    more.hidden = list.children.length === found.length;
  }

  function search() {
    const chosen = data.runs[form.elements.model.value];
    const runs = chosen ? [chosen] : models.length ? models : data.runs;
    const matches = matcher(form, runs, models.length);
    view = { runs, matches, labels: data.labels, modelCount: models.length };
    found = groups.filter((group) => group.some(matches));
    if (form.elements.show.value === "hardest") {
      const worst = (group) => Math.max(...group.filter(matches).map((item) => item.misses));
      found.sort((a, b) => worst(b) - worst(a));
    }
    const shown = found.flat();
    const matched = shown.filter(matches).length;
    const rest = matched < shown.length ? " The other items of their groups are faded." : "";
    count.textContent = `${matched} of ${data.items.length} items match.${rest}`;
    list.replaceChildren();
    showMore();
  }

  form.addEventListener("input", search);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  search();
}

document.querySelectorAll(".explorer").forEach(startExplorer);
