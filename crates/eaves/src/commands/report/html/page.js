"use strict";
// This script is optional: the page can be read without it. It never builds markup from text.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
});

for (const choice of all(".charts fieldset")) {
  choice.hidden = !document.querySelector(".point");
  choice.addEventListener("change", (event) => (choice.parentElement.dataset.view = event.target.value));
}

// A loop's point, row and card are highlighted together.
function highlight(event) {
  const entry = event.target.closest?.("[data-entry]")?.dataset.entry;
  all(".active").forEach((part) => part.classList.remove("active"));
  if (entry) all(`[data-entry="${entry}"]`).forEach((part) => part.classList.add("active"));
}
document.addEventListener("pointerover", highlight);
document.addEventListener("focusin", highlight);

function openCard(id) {
  const card = document.getElementById(id);
  if (card?.matches(".card")) {
    card.open = true;
    card.querySelector("summary").focus({ preventScroll: true });
  }
}
addEventListener("hashchange", () => openCard(location.hash.slice(1)));
document.addEventListener("click", (event) => {
  const id = event.target.closest("a")?.getAttribute("href")?.slice(1);
  openCard(id);
  // In a notebook the page has no address of its own, so a link would load the notebook's.
  if (id && location.protocol === "about:") {
    event.preventDefault();
    document.getElementById(id).scrollIntoView();
  }
});
openCard(location.hash.slice(1));

// Cells without a value stay last, whichever way a column is sorted.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
  const isText = cells.some((cell) => cell.matches("th")) || cells.every((cell) => !("key" in cell.dataset));
  const key = (cell) => cell.dataset.key ?? (isText ? cell.textContent : "");
  const before = heading.getAttribute("aria-sort");
  const ascends = before ? before === "descending" : isText || heading.cellIndex === 0;
  const order = (a, b) => (isText ? a.localeCompare(b, "en", { numeric: true }) : a - b) * (ascends ? 1 : -1);
  cells.sort((a, b) => !key(a) - !key(b) || order(key(a), key(b)));
  cells.forEach((cell) => body.append(cell.parentElement));
  all("th", heading.parentElement).forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
}
all(".sortable thead button").forEach((button) => button.addEventListener("click", () => sortBy(button.parentElement)));
