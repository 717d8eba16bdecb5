// An extraction: its text with each value highlighted, and a table of the values.

/** Spans count code points, and may overlap, as a city may stand inside an address. */
function showFields(text, fields) {
  const letters = [...text], entries = Object.entries(fields);
  const cuts = [...new Set([0, letters.length, ...entries.flatMap(([, { span }]) => span ?? [])])].sort((a, b) => a - b);
  const marksOf = new Map(entries.map(([pointer]) => [pointer, []]));
  for (const [at, start] of cuts.slice(0, -1).entries()) {
    const piece = letters.slice(start, cuts[at + 1]).join("");
    const pointers = entries.filter(([, { span }]) => span && span[0] <= start && start < span[1]).map(([pointer]) => pointer);
    const mark = pointers.length ? Object.assign(element("mark", piece), { title: pointers.join(", ") }) : piece;
    for (const pointer of pointers) marksOf.get(pointer).push(mark);
    $("excerpts").append(mark);
  }
  $("fields").createTHead().insertRow().append(...["Field", "Value", "Probability"].map((name) => element("th", name)));
  const rows = $("fields").createTBody();
  for (const [pointer, { value, probability }] of entries) {
    const row = Object.assign(rows.insertRow(), { tabIndex: 0 });
    row.append(...[pointer, JSON.stringify(value), percent(probability)].map((cell) => element("td", cell)));
    row.onpointerenter = row.onfocus = () => chooseMarks(marksOf.get(pointer));
  }
  $("excerpts").hidden = $("fields").hidden = false;
}

function chooseMarks(marks) {
  for (const mark of $("excerpts").children) mark.classList.toggle("chosen", marks.includes(mark));
  // Only the text scrolls. If the page did, another row would come under the pointer.
  if (marks.length) $("excerpts").scrollTop = marks[0].offsetTop - $("excerpts").clientHeight / 2;
}
