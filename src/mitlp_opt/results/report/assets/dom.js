// Making elements. Strings always become text, never markup.

const byId = (id) => document.getElementById(id);
const grouped = (number) => number.toLocaleString("en-US");

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function html(name, attributes, ...children) {
  return fill(document.createElement(name), attributes, children);
}

function svg(name, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

function button(text, action) {
  const element = html("button", {}, text);
  element.addEventListener("click", action);
  return element;
}

// The greatest of 1, 2, 5, 10, 20 and so on that is at most `limit`.
function roundBelow(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((step) => step * power <= limit) ?? 1);
}
