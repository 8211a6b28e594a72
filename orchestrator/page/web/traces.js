// Plots along the trace: leakage tests, the search for windows, and alignment.

const TESTS = {
  snr: { title: "Signal-to-noise ratio", y: "SNR" },
  sost: { title: "Sum of squared t-differences", y: "SOST" },
  ttest: { title: "Fixed-versus-random t-test", y: "Welch's t", signed: true },
  cpa: { title: "Correlation power analysis", y: "Correlation of each byte's best guess", signed: true },
};

function upstreamOf(run, name, seen = new Set()) {
  if (!seen.has(name))
    for (const input of (seen.add(name), run.stages[name]?.inputs ?? [])) upstreamOf(run, input, seen);
  return seen;
}

// The aligners and transforms before a stage: two stages number their samples alike if these are the same.
const samplesSeenBy = (run, name) =>
  [...upstreamOf(run, name)]
    .filter((one) => ["aligner", "transform"].includes(run.stages[one]?.type))
    .sort()
    .join();

function windowBands(run, name) {
  const marked = (type) =>
    stagesOfType(run, type).find(
      ([other, { windows }]) => windows?.starts && samplesSeenBy(run, other) === samplesSeenBy(run, name),
    );
  const simulated = upstreamOf(run, name).has(marked("simulator")?.[0]) && marked("simulator");
  const { starts = [], sboxes, length } = (marked("pooler") || simulated)?.[1]?.windows ?? {};
  return unique(starts)
    .sort((a, b) => a - b)
    .map((from) => {
      const inside = starts.flatMap((start, i) => (start === from ? [sboxes?.[i] ?? i] : []));
      return {
        from,
        to: from + length,
        label: inside.length > 1 ? `${inside[0]}–${inside.at(-1)}` : String(inside[0]),
      };
    });
}

// `path` is STAGE/FILE.
function curveCard(run, path, { title, y, signed }, { verdict, threshold, rowLabel }) {
  const curve = run.curves[path];
  if (!curve) return verdict && { id: path, title, caption: sentence(verdict), wide: true };
  const bands = windowBands(run, path.split("/")[0]);
  const inSight = (limit) => known(limit) && limit < 10 * Math.max(curve.high, -curve.low);
  const limits = unique(
    [threshold]
      .flat()
      .filter(inSight)
      .map((limit) => Number(limit.toPrecision(3))),
  );
  const top = Math.max(curve.high, ...limits),
    bottom = signed && curve.low < 0 ? Math.min(curve.low, -Math.max(0, ...limits)) : 0;
  const lines = limits.flatMap((limit, i) => [
    { y: limit, label: i ? "" : `threshold ${limits.join(", ")}` },
    ...(bottom ? [{ y: -limit }] : []),
  ]);
  const caption = [
    sentence(verdict),
    curve.owners && "The strongest S-box at each sample.",
    bands.length && "The windows are shaded.",
    `Data: ${path}.`,
  ];
  const plot = {
    curve,
    x: "Sample",
    y,
    bands,
    lines,
    rowLabel,
    range: [bottom, top + 0.07 * (top - bottom)],
  };
  return { id: path, title, caption: caption.filter(Boolean).join(" "), wide: true, plot };
}

function leakageCards(run) {
  const tests = stagesOfType(run, "leakage").flatMap(([name, stage]) =>
    entries(stage.tests).flatMap(([source, results]) =>
      entries(results).map(([test, result]) => {
        const kind = {
          y: test,
          ...TESTS[test],
          title: `${TESTS[test]?.title ?? test}: ${source}, ${counted(result.traces, "trace")}`,
        };
        const rowLabel = (row) =>
          test === "ttest" ? `order ${row + 1}` : `S-box ${result.peaks?.[row]?.sbox ?? row}`;
        return curveCard(run, `${name}/${result.file}`, kind, { ...result, rowLabel });
      }),
    ),
  );
  const searches = stagesOfType(run, "pooler").map(([name, { search }]) => {
    const kind = {
      title: `The search for windows: ${counted(search?.traces, "trace")}`,
      y: "Correlation with the Hamming weight",
      signed: true,
    };
    return curveCard(run, `${name}/correlation.npy`, kind, {
      threshold: search?.threshold,
      rowLabel: (row) => `S-box ${row}`,
    });
  });
  return [...searches, ...tests];
}

function previewCards(run, name, stage, source) {
  const [from, to] = stage.steps?.[0].reference ?? [],
    zoom = known(from) ? [from, Math.min(to, from + 250)] : null;
  return ["before", "after"].map((moment) => {
    const path = `${name}/${source}.${moment}.npy`,
      curve = run.curves[path];
    const plot = { curve, origin: stage.preview?.[0] ?? 0, zoom, x: "Sample", y: "Amplitude" };
    return (
      curve && {
        id: path,
        title: `${source}: ${moment} alignment`,
        caption: `The first ${counted(curve.rows, "trace")}, zoomed to the first reference. Data: ${path}.`,
        plot,
      }
    );
  });
}

// A tally maps each bin to its count. Empty bins are filled in, unless there would be very many.
function tallySeries(label, tally, scale) {
  const counts = new Map(entries(tally).map(([bin, count]) => [Number(bin), count]));
  const bins = [...counts.keys()].sort((a, b) => a - b),
    span = bins.at(-1) - bins[0];
  const all = span < 5000 ? Array.from({ length: span + 3 }, (_, i) => bins[0] - 1 + i) : bins;
  return { label, x: all.map((bin) => bin * scale), y: all.map((bin) => counts.get(bin) ?? 0) };
}

function tallyCard(name, stage, what, title, x, scale) {
  const totals = {};
  for (const [, { tallies }] of entries(stage.sources))
    for (const [label, tally] of entries(tallies).filter(([label]) => label.endsWith(` ${what}`)))
      for (const [bin, count] of entries(tally))
        (totals[label] ??= {})[bin] = (totals[label][bin] ?? 0) + count;
  const series = entries(totals).map(([label, tally]) =>
    tallySeries(label.slice(0, -what.length - 1), tally, scale),
  );
  const caption = `${whole(stage.rejected ?? 0)} of ${counted(stage.traces_in, "trace")} rejected by ${name}.`;
  return (
    series.length && {
      id: `${name}/${what}`,
      title,
      caption: what === "correlation" ? caption : "How far each trace was moved.",
      plot: { series, x, y: "Traces", histogram: true, range: [0, null] },
    }
  );
}

const alignmentCards = (run) =>
  stagesOfType(run, "aligner").flatMap(([name, stage]) => [
    ...sourcesOf(run).flatMap(([source]) => previewCards(run, name, stage, source)),
    tallyCard(name, stage, "shift", "Shifts", "Samples", 1),
    tallyCard(name, stage, "correlation", "Match with the reference", "Correlation", 0.01),
  ]);
