"use strict";

/** Say so above every table, figure or formula that is larger than its place. */
function hintAtScrolling() {
  const watcher = new ResizeObserver((changes) => {
    for (const { target } of changes) {
      const wide = target.scrollWidth > target.clientWidth + 1;
      const long = target.matches(".scrolls") && target.scrollHeight > target.clientHeight + 1;
      const textContent = wide ? "Scroll sideways for more →" : "Scroll the table for more ↓";
      Object.assign(target.previousElementSibling, { textContent, hidden: !wide && !long });
    }
  });
  for (const box of document.querySelectorAll(".scrolls, .pst-scrollable-table-container, div.math")) {
    box.before(Object.assign(document.createElement("div"), { className: "scroll-hint", hidden: true }));
    box.tabIndex = 0;
    watcher.observe(box);
  }
}

/** Mark the written tables of prose as the package marks its own, so that a phone stacks them. */
function stackProse() {
  for (const table of document.querySelectorAll(".pst-scrollable-table-container > table")) {
    const cells = [...table.querySelectorAll("td")];
    if (cells.every((cell) => cell.textContent.length <= 50)) continue;
    table.parentElement.classList.add("stacks");
    for (const cell of cells) cell.dataset.label = table.tHead?.rows[0].cells[cell.cellIndex].textContent.trim() ?? "";
  }
}

/** Show only the tests that match every filter. Each filter is named for a data attribute. */
function filterScoreboard(board) {
  const filters = [...board.querySelectorAll("select")].filter((select) => select.value);
  const tests = [...board.querySelectorAll("[data-verdict]")];
  for (const test of tests) {
    test.hidden = filters.some(({ name, value }) => test.closest(`[data-${name}]`).dataset[name] !== value);
  }
  for (const part of board.querySelectorAll("tbody tr, details")) {
    part.hidden = !part.querySelector("[data-verdict]:not([hidden])");
  }
  for (const chapter of board.querySelectorAll("details")) chapter.open = filters.length > 0;
  board.classList.toggle("filtered", filters.length > 0);
  const count = tests.filter((test) => !test.hidden).length;
  board.querySelector("[role=status]").textContent = filters.length ? `${count} of ${tests.length} tests match.` : "";
}

/** Search results quote a page's prose, and not its code or its buttons. */
function quoteOnlyProse() {
  // A browser lets no file read another, so a copy on disk lists the pages without quoting them.
  if (location.protocol === "file:") DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const part of page.querySelectorAll(".cell, .headerlink, .math, pre, script, style")) part.remove();
    const section = anchor ? page.getElementById(anchor.slice(1)) : null;
    const found = section?.matches("dt") ? section.parentElement : section;
    return (found || page.querySelector("article")).textContent.replace(/\s+/g, " ");
  };
}

/** Name the theme's buttons and the folds by what they hold, so that voice control finds them by what is seen. */
function nameControlsByContent() {
  for (const button of document.querySelectorAll(".theme-switch-button")) {
    const name = { className: "visually-hidden", textContent: button.ariaLabel };
    button.append(Object.assign(document.createElement("span"), name));
  }
  for (const control of document.querySelectorAll(".theme-switch-button, .search-button-field, .cell summary")) {
    control.removeAttribute("aria-label");
  }
}

document.addEventListener("DOMContentLoaded", () => {
  nameControlsByContent();
  stackProse();
  hintAtScrolling();
  if (typeof Search !== "undefined") quoteOnlyProse();
  const board = document.querySelector(".scoreboard");
  board?.addEventListener("change", () => filterScoreboard(board));
  // Going back restores the filters' values with no event.
  if (board) addEventListener("pageshow", () => filterScoreboard(board));
});
