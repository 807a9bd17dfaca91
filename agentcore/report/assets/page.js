"use strict";

const form = document.getElementById("filters");
const { tag, text, tool, agent, expand, shown } = form.elements;
const rows = [...document.querySelectorAll("#timeline li")];
const texts = new Map();

function textOf(row) {
  if (!texts.has(row)) texts.set(row, row.textContent.toLowerCase());
  return texts.get(row);
}

function applyFilters() {
  const wanted = { tag: tag.value, tool: tool.value, agent: agent.value, text: text.value.trim().toLowerCase() };
  let kept = 0;
  for (const row of rows) {
    const keep =
      (!wanted.tag || row.dataset.tags.split(" ").includes(wanted.tag)) &&
      (!wanted.tool || row.dataset.tool === wanted.tool) &&
      (!wanted.agent || row.dataset.agent === wanted.agent) &&
      (!wanted.text || textOf(row).includes(wanted.text));
    row.hidden = !keep;
    kept += keep;
  }
  for (const list of document.querySelectorAll("#timeline ol")) {
    list.hidden = !list.querySelector("li:not([hidden])");
  }
  shown.value = `${kept.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => {
  if (event.target === expand) {
    for (const details of document.querySelectorAll("#timeline details")) details.open = expand.checked;
    return;
  }
  applyFilters();
  const timeline = document.getElementById("timeline");
  if (timeline.getBoundingClientRect().top < 0) timeline.scrollIntoView();
});

// A link from a chart or a table must not lead to a row that a filter hides.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && document.querySelector(link.getAttribute("href"))?.hidden) {
    form.reset();
    applyFilters();
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
});

applyFilters();
