// Whatever comes from the model, the server or the user enters the page as text nodes only.
"use strict";
const $ = (id) => document.getElementById(id);

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}
