// The form's inputs: one constraint and prompt for each kind, kept in this browser. Never the key.

const EXAMPLES = {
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
  extract: {
    source: `{
  "type": "object",
  "properties": {
    "customer": {"type": "string"},
    "due_date": {"type": "string", "format": "date"},
    "total": {"type": "number"},
    "iban": {"type": "string"}
  }
}`,
    prompt: "INVOICE\nCustomer: Ada Lovelace\nDue date: 3 March 2026\nTotal: $1,250.00",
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
    source: "politics\nsport\nweather",
    prompt: "What is this headline about? “Late goal sends the visitors into the cup final”",
  },
};
const STORAGE = "maskwright-playground";
const SETTINGS = { temperature: "value", "max-tokens": "value", compact: "checked", close: "checked" };
const edits = {}; // This tab's own, for a browser whose storage is full or switched off.
let shownKind = "json";
let replaced = null; // The user's inputs, while the example stands in their place.

function stored(storage) {
  try {
    return JSON.parse(window[storage].getItem(STORAGE)) ?? {};
  } catch {
    return {};
  }
}

/** Saves one value, as in save(["settings", "close"], true), and keeps what other tabs have saved. */
function save(path, value) {
  const put = (data) => {
    path.slice(0, -1).reduce((inner, key) => (inner[key] ??= {}), data)[path.at(-1)] = value;
    return JSON.stringify(data);
  };
  put(edits);
  for (const storage of ["sessionStorage", "localStorage"]) {
    try {
      window[storage].setItem(STORAGE, put(stored(storage)));
    } catch {
      // The value then lasts until the page closes.
    }
  }
}

/** The value that this tab saved, or else the newest from any tab. */
function saved(...path) {
  const places = [edits, stored("sessionStorage"), stored("localStorage")];
  return places.map((data) => path.reduce((inner, key) => inner?.[key], data)).find((value) => value != null);
}

function showInputs() {
  $("kind").value = shownKind;
  for (const id of ["source", "prompt"]) $(id).value = saved("inputs", shownKind, id) ?? EXAMPLES[shownKind][id];
  for (const [id, field] of Object.entries(SETTINGS)) $(id)[field] = saved("settings", id) ?? $(id)[field];
  for (const id of Object.keys(SETTINGS)) $(id).disabled = shownKind === "extract" || shownKind === "choice";
  $("compact").disabled = shownKind !== "json";
  $("prompt-label").textContent = shownKind === "extract" ? "Text" : "Prompt";
  inputsChanged();
}

function loadInputs() {
  if (Object.hasOwn(EXAMPLES, saved("kind"))) shownKind = saved("kind");
  save(["kind"], shownKind);
  showInputs();
}

/** Errors and warnings are about the inputs as they were. */
function inputsChanged() {
  replaced = null;
  $("example").textContent = "Restore the example";
  if ($("error").dataset.about !== "key") clearError();
  showWarnings([]);
}

/** The request's `structured_outputs`, and a note for each way in which the text was read. */
function constraint() {
  const text = $("source").value, notes = [];
  if (shownKind === "choice") {
    const labels = text.split("\n").map((line) => line.trim()).filter(Boolean);
    return [{ choice: labels, score: true }, notes];
  }
  if (shownKind === "extract") return [{ json: text, extract: true }, notes];
  const source = shownKind === "regex" ? text.replace(/\n+$/, "") : text;
  if (source !== text) notes.push("The line end after the regex was left out. Write \\n to ask for one.");
  const options = { disable_any_whitespace: $("compact").checked, finish_within_budget: $("close").checked };
  return [{ [shownKind]: source, ...options }, notes];
}

$("form").oninput = ({ target }) => {
  if (target.id === "kind") return;
  if (target.id in SETTINGS) save(["settings", target.id], target[SETTINGS[target.id]]);
  else save(["inputs", shownKind, target.id], target.value);
  inputsChanged();
};
$("kind").onchange = () => {
  shownKind = $("kind").value;
  save(["kind"], shownKind);
  showInputs();
};
$("example").onclick = () => {
  const own = replaced ? null : { source: $("source").value, prompt: $("prompt").value };
  save(["inputs", shownKind], { ...(replaced ?? EXAMPLES[shownKind]) });
  showInputs();
  replaced = own;
  if (replaced) $("example").textContent = "Undo";
};
// Coming back to a page, a browser may put old values into its fields.
addEventListener("pageshow", loadInputs);
