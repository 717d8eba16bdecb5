// The form's inputs: one constraint and prompt for each kind, kept in this browser. Never the key.

const inputs = {
  json: {
    source: `{
  "type": "object",
  "properties": {
    "brand": {"type": "string", "maxLength": 20},
    "model": {"type": "string", "maxLength": 20},
    "year": {"type": "integer", "minimum": 1900, "maximum": 2030},
    "paint_colour": {"enum": ["red", "blue", "silver"]}
  },
  "required": ["brand", "model", "year", "paint_colour"]
}`,
    prompt: "Describe this car in JSON: a red 1994 Toyota Supra.",
  },
  regex: {
    source: String.raw`\d{4}-\d{2}-\d{2}`,
    prompt: "On which date did Apollo 11 land on the Moon?",
  },
  grammar: {
    source: `root ::= "SELECT " column (", " column)? " FROM " table ";"
column ::= "name" | "email" | "age"
table ::= "users" | "orders"`,
    prompt: "Write SQL that lists every user's name and email.",
  },
  choice: {
    source: "positive\nnegative\nmixed",
    prompt: "What is the mood of this review? “Cold soup, rude staff. Never again.”",
  },
};
const STORAGE = "maskwright-playground";
const SETTINGS = { temperature: "value", "max-tokens": "value", compact: "checked", close: "checked" };
let shownKind = "json";

function showInputs() {
  $("kind").value = shownKind;
  $("source").value = inputs[shownKind].source;
  $("prompt").value = inputs[shownKind].prompt;
  $("compact").disabled = shownKind !== "json";
  numberLines();
}

function saveInputs() {
  inputs[shownKind] = { source: $("source").value, prompt: $("prompt").value };
  const settings = Object.fromEntries(Object.entries(SETTINGS).map(([id, field]) => [id, $(id)[field]]));
  try {
    localStorage.setItem(STORAGE, JSON.stringify({ kind: shownKind, inputs, settings }));
  } catch {
    // The storage is full or switched off. The inputs then last until the page closes.
  }
}

function loadInputs() {
  try {
    const saved = JSON.parse(localStorage.getItem(STORAGE));
    Object.assign(inputs, saved.inputs);
    if (saved.kind in inputs) shownKind = saved.kind;
    for (const [id, field] of Object.entries(SETTINGS)) $(id)[field] = saved.settings[id];
  } catch {
    // Nothing is saved, so the examples stay.
  }
  showInputs();
}

/** The request's `structured_outputs`, and a note for each way in which the text was read. */
function constraint() {
  const text = $("source").value, notes = [];
  if (shownKind === "choice") {
    const labels = text.split("\n").map((line) => line.trim()).filter(Boolean);
    return [{ choice: labels, score: true }, notes];
  }
  const source = shownKind === "regex" ? text.replace(/\n+$/, "") : text;
  if (source !== text) notes.push("The line end after the regex was left out. Write \\n to ask for one.");
  const options = { disable_any_whitespace: $("compact").checked, finish_within_budget: $("close").checked };
  return [{ [shownKind]: source, ...options }, notes];
}

$("form").oninput = (event) => {
  if (event.target !== $("kind")) saveInputs();
};
$("kind").onchange = () => {
  shownKind = $("kind").value;
  showInputs();
  saveInputs();
  clearError();
};
// Coming back to a page, a browser may put old values into its fields.
addEventListener("pageshow", showInputs);
