// The output: its tokens, what the mask overruled, and the scores of labels.

const ORIGINS = {
  sampled: "was sampled from the model.",
  drafted: "was drafted, and the model agreed.",
  jumped: "was jumped: the constraint left no choice, so nothing was sampled.",
  filler: "is a filler: it was put here to close the output within the limit, and the model did not choose it.",
};
const tokenOf = new WeakMap();

const percent = (probability) => `${(100 * probability).toFixed(1)}%`;
const hex = (bytes) => bytes.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** A token in words, even one that is a line end, half a character or the end of the output. */
function spelled(token) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Uint8Array.from(token.bytes));
    return [element("code", `“${JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"')}”`)];
  } catch {
    return ["part of a character (bytes ", element("code", hex(token.bytes)), ")"];
  }
}

function choose(span) {
  const token = tokenOf.get(span);
  $("output").querySelector(".chosen")?.classList.remove("chosen");
  span.classList.add("chosen");
  const role = token.isEnd ? "the end token, " : "";
  $("token").replaceChildren(...spelled(token), ` (${role}token ${token.id}) ${ORIGINS[token.origin]}`);
  if (!token.overruled) return;
  $("token").append(
    document.createElement("br"),
    "The model preferred ", ...spelled(token.overruled), ` (${percent(Math.exp(token.overruled.logprob))}), which the mask ruled out.`,
  );
}

/** What stands for a token that would otherwise take no room. */
function signFor(token, text) {
  if (token.isEnd) return "end";
  if (text === "") return hex(token.bytes);
  if (/^\s*\n/.test(text)) return "↵";
  return token.overruled && text.trim() === "" ? "·" : "";
}

function addToken(token, decoder) {
  // A token may end inside a character, which then shows with the token that completes it.
  const text = token.isEnd ? "" : decoder.decode(Uint8Array.from(token.bytes), { stream: true });
  const span = element("span", text, token.origin + (token.overruled ? " overruled" : ""));
  const sign = signFor(token, text);
  if (sign) span.dataset.sign = sign;
  tokenOf.set(span, token);
  span.onpointerenter = () => choose(span);
  const output = $("output");
  const isAtEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
  output.append(span);
  if (isAtEnd) output.scrollTop = output.scrollHeight;
}

function showScores(probabilities) {
  $("scores").hidden = false;
  for (const [label, probability] of Object.entries(probabilities).sort((a, b) => b[1] - a[1])) {
    const bar = Object.assign(document.createElement("progress"), { value: probability, ariaLabel: label });
    $("scores").append(element("span", label), bar, element("span", percent(probability)));
  }
}

function showNotice(text) {
  Object.assign($("notice"), { textContent: text, hidden: false }).scrollIntoView({ block: "nearest" });
}

function resetOutput() {
  for (const id of ["output", "status", "scores", "excerpts", "fields"]) $(id).replaceChildren();
  for (const id of ["scores", "notice", "excerpts", "fields"]) $(id).hidden = true;
  const hint = "Point at a token, or use the arrow keys in the output, to see where it came from.";
  $("token").replaceChildren(element("span", hint, "faint"));
}

// The output is one tab stop, and the arrow keys move among its tokens.
$("output").onfocus = () => {
  const span = $("output").querySelector(".chosen") ?? $("output").firstElementChild;
  if (span) choose(span);
};
$("output").onkeydown = (event) => {
  const output = $("output"), chosen = output.querySelector(".chosen");
  const next = chosen ? chosen.nextElementSibling : output.firstElementChild;
  const previous = chosen?.previousElementSibling ?? null;
  const targets = {
    ArrowRight: next, ArrowDown: next, ArrowLeft: previous, ArrowUp: previous,
    Home: output.firstElementChild, End: output.lastElementChild,
  };
  if (!(event.key in targets) || event.altKey) return;
  event.preventDefault();
  if (!targets[event.key]) return;
  choose(targets[event.key]);
  targets[event.key].scrollIntoView({ block: "nearest" });
};
