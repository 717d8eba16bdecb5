// The editor's line numbers, and errors at their place in it.

/** Where the value that a JSON pointer names stands in the text, or its nearest ancestor. */
function pointerRange(text, pointer) {
  const wanted = pointer.split("/").slice(1).map((s) => s.replaceAll("~1", "/").replaceAll("~0", "~"));
  const open = []; // The key or index within each open container.
  let best = null, bestDepth = -1, previous = "";
  for (const found of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}[\],:]|[^\s{}[\],:"]+/g)) {
    const lexeme = found[0], top = open.at(-1);
    if (lexeme === "}" || lexeme === "]") open.pop();
    else if (lexeme === ",") { if (top.isArray) top.key = String(Number(top.key) + 1); }
    else if (top && !top.isArray && previous !== ":") { if (lexeme !== ":") top.key = JSON.parse(lexeme); }
    else {
      if (open.length > bestDepth && open.every((level, at) => level.key === wanted[at])) {
        [best, bestDepth] = [[found.index, found.index + lexeme.length], open.length];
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

function rangeOf(text, location) {
  if (location.startsWith("/")) return pointerRange(text, location.replace(/[:,]? \(?line \d+, column \d+\)?$/, ""));
  const place = /line (\d+), column (\d+)/.exec(location);
  return place && columnRange(text, Number(place[1]), Number(place[2]));
}

function numberLines(marked = 0) {
  const numbers = $("source").value.split("\n").map((_, at) => `${at + 1}\n`);
  const parts = marked ? [numbers.slice(0, marked - 1), numbers.slice(marked)] : [numbers, []];
  const mark = marked ? element("mark", numbers[marked - 1]) : "";
  $("lines").replaceChildren(parts[0].join(""), mark, parts[1].join(""));
  $("lines").scrollTop = $("source").scrollTop;
}

/** Browsers do not scroll a text area to a selection that a script has made. */
function scrollSourceTo(line, textBefore) {
  const source = $("source"), style = getComputedStyle(source);
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${style.fontSize} ${style.fontFamily}`;
  source.scrollTop = (line - 0.5) * parseFloat(style.lineHeight) - source.clientHeight / 2;
  source.scrollLeft = ruler.measureText(textBefore).width - source.clientWidth / 2;
}

function showError(message, location = "") {
  clearError();
  $("error").hidden = false;
  $("error-message").textContent = message;
  const text = $("source").value, range = rangeOf(text, location);
  if (range) {
    const [start, end] = range, lines = text.slice(0, start).split("\n");
    const after = text.slice(end).split("\n", 1)[0];
    $("error-line").replaceChildren(
      `line ${lines.length}: ${lines.at(-1).trimStart().slice(-60)}`,
      element("mark", text.slice(start, end).slice(0, 200) || " "),
      after.slice(0, 60),
    );
    $("source").setAttribute("aria-invalid", "true");
    $("source").focus();
    $("source").setSelectionRange(start, end);
    scrollSourceTo(lines.length, lines.at(-1));
    numberLines(lines.length);
  }
  $("error").scrollIntoView({ block: "nearest" });
}

function clearError() {
  $("error").hidden = true;
  $("error-line").replaceChildren();
  delete $("error").dataset.about;
  $("source").removeAttribute("aria-invalid");
  numberLines();
}

$("source").addEventListener("scroll", () => { $("lines").scrollTop = $("source").scrollTop; });
$("source").addEventListener("input", () => numberLines());
