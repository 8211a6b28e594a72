// The graph of stages, the ledger of traces, and what it takes to repeat the run.

const BOX = { width: 150, height: 92, across: 184, down: 108, margin: 22 };

// Each stage stands one column to the right of its deepest input.
function placeStages(run) {
  const depths = new Map();
  const depth = (name) => {
    if (!depths.has(name))
      depths.set(name, 0).set(name, Math.max(-1, ...(run.stages[name]?.inputs ?? []).map(depth)) + 1);
    return depths.get(name);
  };
  const columns = [];
  for (const name of Object.keys(run.stages)) (columns[depth(name)] ??= []).push(name);
  const tallest = Math.max(...columns.flatMap((column) => column.length));
  const place = (name, column, row) => [
    name,
    {
      column,
      x: 1 + column * BOX.across,
      y: BOX.margin + (row + (tallest - columns[column].length) / 2) * BOX.down,
    },
  ];
  const places = new Map(
    columns.flatMap((names, column) => names.map((name, row) => place(name, column, row))),
  );
  return {
    places,
    width: (columns.length - 1) * BOX.across + BOX.width + 2,
    height: (tallest - 1) * BOX.down + BOX.height + BOX.margin + 2,
  };
}

// An edge that skips a column passes over the boxes between.
function edge(from, to) {
  const [x0, y0, x1, y1] = [from.x + BOX.width, from.y + BOX.height / 2, to.x - 5, to.y + BOX.height / 2];
  const bend = (ax, ay, bx, by) => `C${(ax + bx) / 2} ${ay} ${(ax + bx) / 2} ${by} ${bx} ${by}`;
  const gap = BOX.across - BOX.width,
    over = Math.min(from.y, to.y) - 8;
  const line =
    to.column - from.column > 1
      ? `${bend(x0, y0, x0 + gap, over)}H${to.x - gap}${bend(to.x - gap, over, x1, y1)}`
      : bend(x0, y0, x1, y1);
  return [
    svg("path", { d: `M${x0} ${y0}${line}` }),
    svg("path", { class: "arrow", d: `M${x1 - 1} ${y1 - 3.5}l6 3.5-6 3.5z` }),
  ];
}

// The AES-256 loop, from a ranker back to its attacker.
function loopEdge(from, to) {
  const [x0, x1] = [from, to].map(({ x }) => x + BOX.width / 2),
    top = Math.min(from.y, to.y) - 22;
  const d = `M${x0} ${from.y}C${x0} ${top} ${x1} ${top} ${x1} ${to.y - 5}`;
  return [
    svg("path", { d, "stroke-dasharray": "4 3" }),
    svg("path", { class: "arrow", d: `M${x1 - 3.5} ${to.y - 6}l3.5 6 3.5-6z` }),
  ];
}

function stageBox(run, name, { x, y }) {
  const stage = run.stages[name],
    now = run.progress[name] ?? {};
  const finished = run.status === "complete" || now.state === "finished",
    moving = run.status === "running" && !finished;
  const traces = (moving ? now.traces : undefined) ?? stage.traces_in ?? now.traces,
    restarts = now.restarts ?? stage.restarts ?? 0;
  const share = finished ? 1 : now.total ? Math.min(1, now.traces / now.total) : 0;
  const amount = traces ? `${brief(traces)} traces` : finished ? "finished" : (now.state ?? "");
  const lines = [
    [stage.type, restarts && counted(restarts, "restart")],
    [amount, moving && now.rate >= 1 && `${brief(Math.round(now.rate))}/s`],
    [
      moving && (now.activity || (now.traces + now.backlog > 0 && `backlog ${brief(now.backlog)}`)),
      !moving && stage.rejected && `${whole(stage.rejected)} rejected`,
    ],
  ].map((parts) => parts.filter(Boolean).join(" · "));
  const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
  return svg(
    "g",
    {
      transform: `translate(${x} ${y})`,
      class: `${finished ? "finished" : ""} ${restarts || !(finished || moving) ? "troubled" : ""}`,
    },
    svg(
      "title",
      {},
      [name, ...lines, known(now.backlog) && `backlog: ${counted(now.backlog, "trace")}`]
        .filter(Boolean)
        .join("\n"),
    ),
    svg("rect", { class: "box", width: BOX.width, height: BOX.height, rx: 8 }),
    svg("circle", { cx: BOX.width - 14, cy: 16, r: 4 }),
    svg("text", { class: "name", x: 11, y: 21 }, cut(name, 15)),
    lines.map((line, i) => svg("text", { x: 11, y: 38 + 16 * i }, cut(line, 23))),
    [
      ["track", 1],
      ["done", share],
    ].map(([kind, part]) =>
      svg("rect", {
        class: kind,
        x: 11,
        y: BOX.height - 13,
        width: (BOX.width - 22) * part,
        height: 4,
        rx: 2,
      }),
    ),
  );
}

function graphCards(run) {
  if (!entries(run.stages).length) return [];
  const { places, width, height } = placeStages(run);
  const edges = entries(run.stages).map(([name, { inputs = [], callback }]) => [
    inputs.map((input) => edge(places.get(input), places.get(name))),
    callback && loopEdge(places.get(name), places.get(callback)),
  ]);
  const boxes = [...places].map(([name, place]) => stageBox(run, name, place));
  const size = {
    viewBox: `0 0 ${width} ${height}`,
    style: `max-width: ${width}px; min-width: ${width / 2}px`,
  };
  return [
    {
      id: "graph",
      wide: true,
      body: svg("svg", { class: "graph", role: "img", "aria-label": "The stages", ...size }, edges, boxes),
    },
  ];
}

function ledgerCards(run) {
  const reasons = (account) =>
    entries(account.reasons).map(([reason, count]) => `${reason} (${whole(count)})`);
  const counts = (account) =>
    entries(account.tallies)
      .filter(([, tally]) => String(Object.keys(tally)) === "0")
      .map(([what, tally]) => `${what} (${whole(tally[0])})`);
  const rows = entries(run.stages).flatMap(([name, stage]) =>
    entries(stage.sources).map(([source, account], i) => [
      i ? "" : name,
      i ? "" : stage.type,
      source,
      whole(account.traces_in),
      whole(account.traces_out),
      whole(account.rejected),
      i ? "" : whole(stage.restarts),
      [...reasons(account), ...(stage.type === "aligner" ? [] : counts(account))].join("; "),
    ]),
  );
  const columns = ["Stage", "Type", "Source", "Traces in", "Traces out", "Rejected", "Restarts", "Reasons"];
  return [
    rows.length && {
      id: "ledger",
      title: "Ledger",
      caption: "Every trace is counted once, however often it was read.",
      wide: true,
      body: table(columns, rows),
    },
  ];
}

function repeatCards(run) {
  const { pipeline, version } = run;
  const files = sourcesOf(run).flatMap(([name, { files = [] }]) =>
    files.map((file) => [
      name,
      html("code", file.path),
      whole(file.bytes),
      html("code", file.checksum ?? (file.sampled_checksum ? `${file.sampled_checksum} (sampled)` : "–")),
    ]),
  );
  const settings =
    pipeline &&
    facts([
      ["Version", `sidestream ${run.result.version ?? version}`],
      ["Seed", pipeline.seed],
      ["Cipher", pipeline.cipher],
      pipeline.cipher !== "key-load" && ["Target", pipeline.target],
    ]);
  const unlisted = sum(
    sourcesOf(run).map(([, { files: listed, file_count: count }]) =>
      listed && count ? count - listed.length : 0,
    ),
  );
  const caption = [
    "The same pipeline, seed and files give the same result. The run's folder has the pipeline with its keys.",
    files.length > 0 && " Checksums are XXH3; a sampled one covers the size and some blocks.",
    unlisted > 0 && ` Not listed: ${counted(unlisted, "file")}.`,
  ];
  return [
    pipeline && {
      id: "settings",
      title: "Settings and inputs",
      caption,
      wide: true,
      body: [settings, files.length > 0 && table(["Source", "File", "Bytes", "Checksum"], files)],
    },
    pipeline?.text && {
      id: "pipeline",
      title: "The pipeline as it ran",
      wide: true,
      body: html("pre.pipeline", pipeline.text),
    },
  ];
}
