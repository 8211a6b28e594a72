// Elements and numbers. Whatever comes from a run enters the page as a text node, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

// html("p.caption", {title: "optional"}, children...)
function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) attributes.class = classes.join(" ");
  return fill(document.createElement(tag), attributes, children);
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const entries = (object) => Object.entries(object ?? {});
const known = (value) => Number.isFinite(value);
const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
const unique = (values) => [...new Set(values)];

const whole = (value) => (known(value) ? Math.round(value).toLocaleString("en-US") : "–");
const fixed = (value, digits) => (known(value) ? value.toFixed(digits) : "–");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const power = (bits) => ["2", html("sup", fixed(bits, Number.isInteger(bits) ? 0 : 1))];
const sentence = (text) => text && text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

function figure(value) {
  if (!known(value)) return "–";
  return Math.abs(value) >= 1000 ? whole(value) : String(Number(value.toPrecision(4)));
}

const brief = (value) =>
  Math.abs(value) < 10000
    ? figure(value)
    : value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });

// A column is aligned to the right if all that it holds looks like a number.
function table(columns, rows) {
  const shown = rows.map((row) =>
    row.map((cell) => (typeof cell === "number" ? figure(cell) : (cell ?? "–"))),
  );
  const numeric = columns.map(
    (_, i) =>
      i > 0 &&
      shown.some((row) => row[i]) &&
      shown.every((row) => row[i] === "" || /^[-–≥\d][-–≥±\d.,×% ]*(to [\d.]+)?$/.test(row[i])),
  );
  const line = (tag, cells) =>
    html(
      "tr",
      cells.map((cell, i) =>
        html(numeric[i] ? `${tag}.number` : tag, cell === false ? "no" : cell === true ? "yes" : cell),
      ),
    );
  return html(
    "table",
    html("thead", line("th", columns)),
    html(
      "tbody",
      shown.map((row) => line("td", row)),
    ),
  );
}

const facts = (pairs) =>
  html(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => html("div", html("dt", name), html("dd", value))),
  );

// One small tile for each S-box; `strength` from 0 to 1 sets how dark it is.
function cells(tiles, rgb) {
  const tile = ({ label, value, strength }) => {
    const style = `background: rgb(${rgb} / ${0.07 + 0.88 * strength}); color: ${strength > 0.6 ? "#fff" : "inherit"}`;
    return html("div.cell", { style }, html("small", label), value);
  };
  return html("div.cells", tiles.map(tile));
}
