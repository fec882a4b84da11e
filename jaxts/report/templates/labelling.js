"use strict";
const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("sheet").textContent);
const rows = [...document.querySelectorAll("article")]; // the last is the closing message
const total = rows.length - 1;
const classes = [...byId("classes").children];
const choices = [...document.querySelectorAll("#answers button")];
const filter = byId("filter"); // only with too many classes for a key each
const askedCells = [...document.querySelectorAll("td.asked")];
const examples = [...document.querySelectorAll("[data-class]")];
const TIME_TO_SEE_A_ROW = 400; // milliseconds

let state = { answers: Array(total).fill(""), at: 0, history: [] };
let offered = null; // the class that Enter takes
let hasTyped = false; // in the class box, since this row was shown
let latest = null; // the last choice and its time, unless the person has done something else since

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    byId("forgetful").hidden = false;
  }
}

function restore() {
  withStorage((storage) => (state = JSON.parse(storage.getItem(sheet.storage)) ?? state));
  show();
}

function goTo(at) {
  latest = null;
  state.at = Math.max(0, Math.min(total, at));
  withStorage((storage) => storage.setItem(sheet.storage, JSON.stringify(state)));
  show();
}

function show() {
  const { answers, at, history } = state;
  const answered = answers.filter(Boolean).length;
  rows.forEach((row, place) => (row.hidden = place !== at));
  for (const choice of choices) choice.setAttribute("aria-pressed", choice.value === answers[at]);
  askedCells.forEach((cell, place) => (cell.textContent = sheet.cells[at]?.[place] ?? ""));
  showLastAnswer();
  showSkipped();
  byId("rows").scrollTop = 0;
  byId("position").textContent = at < total ? `${at + 1} of ${total}` : "End";
  byId("tally").textContent = `${answered} of ${total} answered`;
  byId("progress").value = answered;
  byId("previous").disabled = at === 0;
  byId("next").disabled = byId("answers").hidden = byId("examples").hidden = at === total;
  byId("undo").disabled = history.length === 0;
  if (filter) {
    filter.value = "";
    hasTyped = false;
    narrow();
    classes.find((own) => own.value === answers[at])?.scrollIntoView({ block: "nearest" });
  }
}

function showLastAnswer() {
  const [place] = state.history.at(-1) ?? [];
  const choice = choices.find((own) => own.value === state.answers[place]);
  byId("last-row").textContent = choice ? `Your answer to ${place + 1}:` : "Choose this row's class.";
  byId("last-answer").textContent = choice?.querySelector("bdi").textContent ?? "";
}

function showSkipped() {
  const skipped = state.at < total ? [] : [...state.answers.keys()].filter((place) => !state.answers[place]);
  const linkTo = (place) => {
    const link = Object.assign(document.createElement("a"), { href: `#${place + 1}`, textContent: place + 1 });
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(place);
    });
    return link;
  };
  byId("links").replaceChildren(...skipped.flatMap((place) => [linkTo(place), " "]));
  byId("skipped").hidden = skipped.length === 0;
}

// The second tap of a double tap may land on any button, but a key that bounces is the same key.
function answer(choice, byPointer = false) {
  const time = performance.now();
  const isEcho = latest && time - latest.time < TIME_TO_SEE_A_ROW && (byPointer || choice === latest.choice);
  if (!isEcho && state.at < total) {
    state.history.push([state.at, state.answers[state.at]]);
    state.answers[state.at] = choice.value;
    const open = state.answers.indexOf("", state.at);
    goTo(open < 0 ? total : open);
  }
  latest = { choice, time };
}

function click(choice, event) {
  const byPointer = event.detail > 0;
  answer(choice, byPointer);
  if (byPointer) choice.blur(); // or Enter would give the next row the same answer
  else filter?.focus();
}

function undo() {
  if (state.history.length === 0) return;
  const [at, before] = state.history.pop();
  state.answers[at] = before;
  goTo(at);
}

function save() {
  const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = sheet.lines.map((line, place) => (place ? line.with(1, state.answers[place - 1]) : line));
  const text = lines.map((line) => line.map(quoted).join(",") + "\r\n").join("");
  const mark = /[^\0-\x7f]/.test(text) ? "\ufeff" : ""; // tells Excel that it is UTF-8
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([mark + text], { type: "text/csv" }));
  link.download = sheet.file;
  link.click();
}

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

function narrow() {
  const wanted = plain(filter.value.trim());
  const names = classes.map((own) => plain(own.title));
  classes.forEach((own, place) => (own.hidden = !names[place].includes(wanted)));
  const hidden = new Set(classes.filter((own) => own.hidden).map((own) => own.value));
  for (const own of examples) own.classList.toggle("unmatched", hidden.has(own.dataset.class));
  const tests = [(name) => name === wanted, (name) => name.startsWith(wanted), (name) => name.includes(wanted)];
  const best = tests.map((test) => names.findIndex(test)).find((place) => place >= 0);
  offer(wanted ? classes[best] : null);
}

function offer(choice) {
  offered?.classList.remove("offered");
  offered = choice;
  offered?.classList.add("offered");
  offered?.scrollIntoView({ block: "nearest" });
}

function offerNext(step) {
  filter.focus();
  const visible = classes.filter((own) => !own.hidden);
  offer(visible[Math.max(0, Math.min(visible.length - 1, visible.indexOf(offered) + step))]);
}

function actionFor(event) {
  const { key } = event;
  const typing = Boolean(filter?.value);
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    return { z: hasTyped || event.shiftKey ? undefined : undo, s: save }[key.toLowerCase()];
  }
  if (key === "Enter" && offered && !event.target.matches("button, a, summary")) return () => answer(offered);
  if (filter && key === "ArrowDown") return () => offerNext(1);
  if (filter && key === "ArrowUp") return () => offerNext(-1);
  if (typing || event.altKey) return undefined;
  if (key === "ArrowLeft") return () => goTo(state.at - 1);
  if (key === "ArrowRight") return () => goTo(state.at + 1);
  const choice = choices.find((own) => own.dataset.key === key.toLowerCase());
  return choice && (() => answer(choice));
}

document.addEventListener("keydown", (event) => {
  const action = event.isComposing ? undefined : actionFor(event);
  if (event.repeat && (action || event.key === "Enter") && !event.key.startsWith("Arrow")) {
    event.preventDefault(); // a held key must not label, or undo, every row
  } else if (action) {
    event.preventDefault();
    action();
  } else if (/^\S$/u.test(event.key) && !(event.ctrlKey || event.metaKey)) {
    filter?.focus();
  }
});

if (filter) {
  filter.addEventListener("input", () => {
    hasTyped = true;
    latest = null;
    narrow();
  });
} else {
  // A class that is called 3 must not answer to the key 4.
  const names = classes.map((own) => own.title.toLowerCase());
  const initials = names.every((name) => /^[a-z0-9]$/.test(name)) && new Set(names).size === names.length;
  const keys = initials ? names : names.some((name) => /^-?\d+$/.test(name)) ? "abcdefghij" : "1234567890";
  classes.forEach((own, place) => (own.querySelector("kbd").textContent = own.dataset.key = keys[place]));
}
for (const choice of choices) choice.addEventListener("click", (event) => click(choice, event));
byId("previous").addEventListener("click", () => goTo(state.at - 1));
byId("next").addEventListener("click", () => goTo(state.at + 1));
byId("undo").addEventListener("click", undo);
byId("save").addEventListener("click", save);
window.addEventListener("storage", restore); // the same page in another tab
restore();
