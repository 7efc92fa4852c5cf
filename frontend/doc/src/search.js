// The search box. Each row of `searchIndex` is an item's path, its kind, its link and its summary.
"use strict";

const MOST_RESULTS = 50;
const input = document.getElementById("-search");
const results = document.getElementById("-results");
let chosen = 0;

// Says how well an item's path matches the words. Lower is better, and -1 is no match.
function rank(path, words) {
  const lower = path.toLowerCase();
  if (!words.every((word) => lower.includes(word))) return -1;
  const last = words[words.length - 1];
  const name = lower.slice(lower.lastIndexOf(".") + 1);
  const joined = words.join("_");
  if (name === joined || name === last) return 0;
  if (name.startsWith(joined)) return 1;
  if (name.startsWith(last)) return 2;
  return name.includes(last) ? 3 : 4;
}

// Items that match by their paths come first, and then those that match by their summaries.
function find(query) {
  const words = query.toLowerCase().split(/[\s.]+/).filter(Boolean);
  if (words.length === 0) return [];
  const found = [];
  for (const row of searchIndex) {
    let score = rank(row[0], words);
    if (score < 0 && words.every((word) => `${row[0]} ${row[3]}`.toLowerCase().includes(word))) score = 5;
    if (score >= 0) found.push({ score, depth: row[0].split(".").length, row });
  }
  // The sort is stable, so among equals the package's own items stay first.
  found.sort((a, b) => a.score - b.score || a.depth - b.depth);
  return found.slice(0, MOST_RESULTS).map((it) => it.row);
}

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function option([path, kind, href, summary], index) {
  const link = Object.assign(document.createElement("a"), { href, id: `-result-${index}`, tabIndex: -1 });
  link.setAttribute("role", "option");
  link.append(element("code", "", path), element("span", "kind", kind), element("span", "summary", summary));
  return link;
}

function options() {
  return results.querySelectorAll("a");
}

function choose(index) {
  const all = options();
  input.removeAttribute("aria-activedescendant");
  if (all.length === 0) return;
  chosen = (index + all.length) % all.length;
  all.forEach((link, at) => link.setAttribute("aria-selected", at === chosen));
  input.setAttribute("aria-activedescendant", all[chosen].id);
  all[chosen].scrollIntoView({ block: "nearest" });
}

function show(isShown) {
  results.hidden = !isShown;
  input.setAttribute("aria-expanded", isShown);
}

function update() {
  const rows = find(input.value);
  results.replaceChildren(...(rows.length > 0 ? rows.map(option) : [element("p", "", "Nothing matches.")]));
  show(input.value.trim() !== "");
  choose(0);
}

input.addEventListener("input", update);
input.addEventListener("focus", update);
input.addEventListener("blur", () => show(false));
// The box keeps the focus during a click on a result, or the list would close before the click ends.
results.addEventListener("mousedown", (event) => event.preventDefault());
results.addEventListener("click", () => input.blur());

input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "ArrowDown") choose(chosen + 1);
  else if (event.key === "ArrowUp") choose(chosen - 1);
  else if (event.key === "Enter") options()[chosen]?.click();
  else if (event.key === "Escape") input.blur();
  else return;
  event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  input.focus();
  input.select();
});
