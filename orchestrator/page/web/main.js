// Lays out the cards, {id, title, caption, wide, body, plot}, and keeps a live page up to date.

const POLL_MILLISECONDS = 700;

const stagesOfType = (run, type) => entries(run.stages).filter(([, stage]) => stage.type === type);
const sourcesOf = (run) => entries(run.result.sources ?? run.stages).filter(([, stage]) => stage.role);

function sectionsOf(run) {
  const graph = ["Pipeline", graphCards(run)];
  return [
    ["", verdictCards(run)],
    run.dashboard && graph,
    ...(run.result.sections ?? []).map(freeSection),
    ["Key rank", rankCards(run)],
    ["Leakage", leakageCards(run)],
    ["Alignment", alignmentCards(run)],
    ["Models", modelCards(run)],
    ["Traces", [...(run.dashboard ? [] : graph[1]), ...ledgerCards(run)]],
    ["To repeat this run", repeatCards(run)],
  ].filter(Boolean);
}

// Sections and cards outlive an update, and with them zoom, scrolling and selected text.
const kept = new Map();
const keep = (id, make) => kept.get(id) ?? kept.set(id, make()).get(id);

function setChildren(parent, children) {
  if (children.length !== parent.children.length || children.some((child, i) => child !== parent.children[i]))
    parent.replaceChildren(...children);
}

function setContent(node, content) {
  const fresh = fill(node.cloneNode(), {}, [content]);
  if (!fresh.isEqualNode(node)) node.replaceChildren(...fresh.childNodes);
}

function cardNode(id, card, drawings) {
  const node = keep(id, () =>
    html(
      card.wide ? "article.card.wide" : "article.card",
      { "data-card": card.id },
      html("h3"),
      html("p.caption"),
      html("div.body"),
    ),
  );
  [card.title, card.caption, card.body].forEach((content, i) => setContent(node.children[i], content));
  if (card.plot && (card.plot.curve || seriesRows(card.plot).length)) {
    node.chart ??= new Chart();
    if (!node.chart.node.parentNode) node.append(node.chart.node);
    drawings.push(() => node.chart.show(card.plot));
  }
  return node;
}

function draw(run) {
  const drawings = [];
  const sections = sectionsOf(run).flatMap(([title, cards], place) => {
    const nodes = cards.filter(Boolean).map((card) => cardNode(`${place}/${card.id}`, card, drawings));
    const section = keep(place, () => html("section", html("h2"), html("div.cards")));
    setContent(section.firstChild, title);
    setChildren(section.lastChild, nodes);
    return nodes.length ? [section] : [];
  });
  setChildren(document.getElementById("sections"), sections);
  drawings.forEach((drawing) => drawing()); // a chart needs its place in the page to know its size

  const title = run.result.title ?? `Side-channel evaluation: ${run.name ?? ""}`;
  document.title = document.getElementById("title").textContent = title;
  showStatus(run.status);
  setContent(document.getElementById("footer"), [
    html("span.hint", "Drag in a plot to zoom, shift-drag to pan, double-click to reset. "),
    `Made by sidestream ${run.version}. Plots by dygraphs (MIT licence).`,
  ]);
}

function showStatus(status) {
  Object.assign(document.getElementById("status"), {
    className: status,
    textContent: sentence(status).slice(0, -1),
  });
}

let curves = {};
function accept({ state, curves: changed }) {
  if (changed)
    curves = Object.fromEntries(entries(changed).map(([path, curve]) => [path, decodeCurve(curve)]));
  const result = state.result ?? { status: "starting" };
  draw({
    ...state,
    result,
    curves,
    stages: result.stages ?? {},
    status: result.status ?? "complete",
    progress: state.progress?.stages ?? {},
    dashboard: "live" in state,
  });
}

async function follow(data) {
  const token = new URLSearchParams(location.search).get("token");
  while (data.state.live) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    const response = await fetch(`data?${new URLSearchParams({ token, stamp: data.stamp })}`).catch(
      () => null,
    );
    const next = response?.ok && (await response.json().catch(() => null));
    if (next) accept((data = next));
    else showStatus("disconnected");
  }
}

const embedded = JSON.parse(document.getElementById("data").textContent);
accept(embedded);
follow(embedded);
