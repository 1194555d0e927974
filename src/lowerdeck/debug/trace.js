"use strict";

const MAX_HIGHLIGHTS = 2000;
const MAX_OPENED = 3;

const [search, whole, changing, count] = ["search", "whole", "changing", "count"].map((id) =>
  document.getElementById(id),
);
const passes = [...document.querySelectorAll(".pass")];

/** The ranges at which `pattern` occurs in the searchable parts of one pass. */
function* occurrences(pass, pattern) {
  const parts = ".name, .step, .counts code, .diff div" + (whole.checked ? ", .ir pre" : "");
  for (const part of pass.querySelectorAll(parts)) {
    for (const node of part.childNodes) {
      for (const match of node.data.matchAll(pattern)) {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        yield range;
      }
    }
  }
}

function update() {
  const pattern = new RegExp(search.value.replace(/[^\w\s]/g, "\\$&"), "gi");
  const ranges = [];
  for (const pass of passes) {
    const earlier = ranges.length;
    for (const range of search.value ? occurrences(pass, pattern) : []) {
      if (ranges.push(range) > MAX_HIGHLIGHTS) break;
    }
    pass.hidden =
      (search.value !== "" && ranges.length === earlier) ||
      (changing.checked && pass.classList.contains("unchanged"));
  }
  const shown = passes.filter((pass) => !pass.hidden);
  if (search.value) shown.forEach((pass) => (pass.open = shown.length <= MAX_OPENED));
  count.value = `${shown.length} of ${passes.length} passes`;
  CSS.highlights?.set("found", new Highlight(...ranges));
}

for (const control of [search, whole, changing]) control.addEventListener("input", update);
update();
