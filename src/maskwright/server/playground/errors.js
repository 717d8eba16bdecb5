// The editor's line numbers, and errors and warnings at their place in it.

/** Where a JSON pointer's key and value stand in the text, or those of its nearest ancestor. */
function findPointer(text, pointer) {
  const wanted = pointer.split("/").slice(1).map((s) => s.replaceAll("~1", "/").replaceAll("~0", "~"));
  const open = []; // The key or index within each open container.
  let best = null, previous = "";
  for (const found of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}[\],:]|[^\s{}[\],:"]+/g)) {
    const lexeme = found[0], range = [found.index, found.index + lexeme.length], top = open.at(-1);
    if (lexeme === "}" || lexeme === "]") open.pop();
    else if (lexeme === ",") { if (top.isArray) top.key = String(Number(top.key) + 1); }
    else if (top && !top.isArray && previous !== ":") { if (lexeme !== ":") [top.key, top.range] = [JSON.parse(lexeme), range]; }
    else {
      if (open.length > (best?.depth ?? -1) && open.every((level, at) => level.key === wanted[at])) {
        best = { key: top?.range ?? range, value: range, depth: open.length, isExact: open.length === wanted.length };
      }
      if (lexeme === "{" || lexeme === "[") open.push({ isArray: lexeme === "[", key: "0" });
    }
    previous = lexeme;
  }
  return best;
}

/** The server counts columns in code points, from 1. */
function columnRange(text, line, column) {
  const lines = text.split("\n"), letters = [...(lines[line - 1] ?? "")];
  const before = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  const start = Math.min(text.length, before + letters.slice(0, column - 1).join("").length);
  return [start, start + (letters[column - 1]?.length ?? 0)];
}

function find(text, location) {
  if (location.startsWith("/")) return findPointer(text, location.replace(/[:,]? \(?line \d+, column \d+\)?$/, ""));
  const place = /line (\d+), column (\d+)/.exec(location);
  const range = place && columnRange(text, Number(place[1]), Number(place[2]));
  return range && { key: range, value: range, isExact: true };
}

/** A warning begins with its location and a colon, but a key in that location may hold one too. */
function findWarning(text, warning) {
  const places = [...warning.matchAll(/: /g)].map((colon) => find(text, warning.slice(0, colon.index)));
  return places.findLast((place) => place?.isExact) ?? places[0];
}

/** Numbers the lines, and marks those that an error or a warning quotes. */
function numberLines() {
  const numbers = $("source").value.split("\n").map((_, at) => `${at + 1}\n`);
  for (const [id, className] of [["warnings", "warning"], ["error", ""]]) {
    for (const { dataset: { line } } of $(id).querySelectorAll(".quote")) numbers[line - 1] = element("mark", `${line}\n`, className);
  }
  const all = document.createDocumentFragment();
  for (const number of numbers) all.append(number);
  all.normalize();
  $("lines").replaceChildren(all);
  $("lines").scrollTop = $("source").scrollTop;
}

/** Browsers do not scroll a text area to a selection that a script has made. */
function scrollSourceTo(offset) {
  const source = $("source"), style = getComputedStyle(source), lines = source.value.slice(0, offset).split("\n");
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${style.fontSize} ${style.fontFamily}`;
  source.scrollTop = (lines.length - 0.5) * parseFloat(style.lineHeight) - source.clientHeight / 2;
  source.scrollLeft = ruler.measureText(lines.at(-1)).width - source.clientWidth / 2;
}

/** The line of the editor that holds the range, as a button that selects the range there.
 *
 * Nothing but that button moves the focus into the editor: a key meant for Generate would edit it.
 */
function quote([start, end]) {
  const text = $("source").value, lines = text.slice(0, start).split("\n");
  const button = Object.assign(element("button", "", "quote"), { type: "button", title: "Select this in the editor" });
  button.dataset.line = lines.length;
  button.append(
    `line ${lines.length}: ${lines.at(-1).trimStart().slice(-60)}`,
    element("mark", text.slice(start, end).slice(0, 200) || " "),
    text.slice(end).split("\n", 1)[0].slice(0, 60),
  );
  button.onclick = () => {
    $("source").focus();
    $("source").setSelectionRange(start, end);
    scrollSourceTo(start);
  };
  return button;
}

function showError(message, location = "") {
  clearError();
  $("error").hidden = false;
  $("error").append(element("p", message));
  const place = find($("source").value, location);
  if (place) {
    $("error").append(quote(place.value));
    $("source").setAttribute("aria-invalid", "true");
    scrollSourceTo(place.value[0]);
    numberLines();
  }
  $("error").scrollIntoView({ block: "nearest" });
}

function clearError() {
  $("error").hidden = true;
  $("error").replaceChildren();
  delete $("error").dataset.about;
  $("source").removeAttribute("aria-invalid");
}

function showWarnings(warnings) {
  $("warnings").replaceChildren(...warnings.map((warning) => {
    const item = element("li", warning), place = findWarning($("source").value, warning);
    if (place) item.append(quote(place.key));
    return item;
  }));
  numberLines();
}

$("source").addEventListener("scroll", () => { $("lines").scrollTop = $("source").scrollTop; });
