// Talks to the server, and runs the form.

const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";
const CUT_OFF = "This output is not finished: the token limit cut it off. Raise the most tokens and generate again, or have it closed within the limit.";
const FILLED = "The last values are fillers. The token limit was near, so the output was closed in the shortest valid way. Raise the most tokens to get the model's own.";
let running = null;
let keyChecks = 0;

/** The server wants its key, or another one. */
class KeyError extends Error {
  constructor() {
    super($("key").value ? "That API key is not the server's." : "This server needs its API key.");
  }
}

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json" }, key = $("key").value.trim();
  if (/[^ -~]/.test(key)) throw new KeyError(); // No header can carry it.
  if (key) headers.Authorization = `Bearer ${key}`;
  // After Back, a browser would answer from its cache, as if no key were needed.
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(unreachable);
  if (response.status !== 401) return response;
  $("key-field").hidden = false;
  throw new KeyError();
}

function unreachable() {
  throw new Error(UNREACHABLE);
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read().catch(unreachable)).done; ) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      if (block === "data: [DONE]") return;
      if (block.startsWith("data: ")) yield JSON.parse(block.slice("data: ".length));
    }
  }
  throw new Error("The connection closed before the output ended.");
}

async function generate(signal) {
  const [structured, notes] = constraint(), source = $("source").value, prompt = $("prompt").value;
  const isUnedited = () => $("source").value === source; // Or a place in it would be the wrong one.
  const sampling = { temperature: $("temperature").valueAsNumber, max_tokens: $("max-tokens").valueAsNumber };
  const response = await call("v1/chat/completions", {
    method: "POST",
    signal,
    body: JSON.stringify({
      messages: [{ role: "user", content: prompt }],
      structured_outputs: structured,
      stream: true,
      return_token_details: !structured.extract,
      ...($("temperature").disabled ? {} : sampling),
    }),
  });
  if (!response.ok) {
    const location = decodeURIComponent(response.headers.get("Maskwright-Error-Location") ?? "");
    const body = await response.json().catch(() => null);
    const message = body?.error?.message ?? `The server answered with the status ${response.status}.`;
    showError(message, isUnedited() && !structured.choice ? location : "");
    return "Refused.";
  }
  if (!$("model").textContent) showModel();
  $("result").scrollIntoView({ block: "nearest" });

  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const counts = { sampled: 0, drafted: 0, jumped: 0, filler: 0 };
  let backend, choice;
  for await (const event of events(response)) {
    if (event.error) throw new Error(event.error.message);
    if (event.structured_outputs) {
      backend = event.structured_outputs.backend;
      if (isUnedited()) showWarnings([...notes, ...event.structured_outputs.warnings]);
    }
    [choice] = event.choices;
    const tokens = choice.token_details ?? [];
    for (const token of tokens) {
      counts[token.origin] += 1;
      addToken({ ...token, isEnd: choice.finish_reason === "stop" && token === tokens.at(-1) }, decoder);
    }
    if (choice.probabilities) showScores(choice.probabilities);
    if (choice.fields) {
      $("output").textContent = choice.delta.content;
      showFields(prompt, choice.fields);
    }
  }
  if (structured.extract) return "Finished. A field that the text does not state is left out.";
  if (structured.score) return "Finished. Each label was scored as a whole.";
  let ending = "Finished";
  if (choice.finish_reason !== "stop" && !choice.is_complete) {
    ending = "Cut off at the token limit";
    showNotice(CUT_OFF);
  } else if (counts.filler) {
    ending = "Closed at the token limit";
    showNotice(FILLED);
  }
  const tally = Object.entries(counts).filter(([, count]) => count).map(([origin, count]) => `${count} ${origin}`);
  return `${ending}. Tokens: ${tally.join(", ")}. Backend: ${backend}.`;
}

/** Shows the model's name, which also tells whether the key is right. */
async function showModel() {
  const check = ++keyChecks;
  try {
    const { data } = await (await call("v1/models")).json();
    if (check !== keyChecks) return;
    $("model").textContent = data[0].id;
    $("key-state").textContent = "";
    if ($("error").dataset.about === "key") clearError();
  } catch (error) {
    if (check !== keyChecks) return;
    $("model").textContent = "";
    $("key-state").textContent = error instanceof KeyError ? error.message : "";
  }
}

/** The buttons are never `disabled`, which would take the keyboard's focus from them. */
function setRunning(controller) {
  running = controller;
  $("run").ariaDisabled = String(Boolean(running));
  $("stop").ariaDisabled = String(!running);
}

$("form").onsubmit = async (event) => {
  event.preventDefault();
  if (running) return;
  clearError();
  showWarnings([]);
  resetOutput();
  setRunning(new AbortController());
  $("status").textContent = "Generating…";
  try {
    $("status").textContent = await generate(running.signal);
  } catch (error) {
    $("status").textContent = running.signal.aborted ? "Stopped." : "Failed.";
    if (!running.signal.aborted) showError(error.message);
    if (error instanceof KeyError) {
      $("error").dataset.about = "key";
      $("key").focus();
    }
  } finally {
    setRunning(null);
  }
};
$("form").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("form").requestSubmit();
};
$("stop").onclick = () => running?.abort();
$("key").oninput = showModel;

loadInputs();
resetOutput();
showModel();
