// What the profilers learned.

function trainingCard(name, { training }) {
  const series = (training ?? []).flatMap((pool, i) =>
    ["training", "validation"].map((kind) => ({
      label: training.length > 1 ? `pool ${pool.pool}, ${kind}` : kind,
      colour: training.length > 1 ? colourOf(i, training.length) : PALETTE[Number(kind === "validation")],
      dashed: training.length > 1 && kind === "training",
      thin: training.length > 2,
      unlisted: training.length > 2,
      x: pool[`${kind}_loss`].map((_, epoch) => epoch + 1),
      y: pool[`${kind}_loss`],
    })),
  );
  const caption =
    training?.length === 1
      ? `Epoch ${training[0].best_epoch} did best on the validation traces.`
      : "One colour for each pool: training dashed, validation solid.";
  return (
    series.length && {
      id: `${name}/training`,
      title: `Training loss: ${name}`,
      caption,
      plot: { series, x: "Epoch", y: "Cross-entropy, in nats" },
    }
  );
}

function modelsCard(profilers) {
  const rows = profilers.map(([name, stage]) => {
    const likeness = Math.min(...stage.pools.map((pool) => pool.likeness).filter(known));
    return [
      name,
      stage.model,
      whole(stage.profiling_traces),
      (stage.training ?? stage.pools).length,
      fixed(stage.perceived_information, 3),
      fixed(likeness, 2),
      known(likeness) ? stage.pooling_hurts : null,
    ];
  });
  const columns = [
    "Profiler",
    "Model",
    "Profiling traces",
    "Models fitted",
    "Perceived information",
    "Likeness of S-boxes",
    "Pooling hurts",
  ];
  const caption =
    "Perceived information is what one trace tells of one key byte, in bits, on held-out traces. A likeness of 1 means that the S-boxes leak alike.";
  return (
    rows.length && { id: "models", title: "Fitted models", caption, wide: true, body: table(columns, rows) }
  );
}

function informationCard(name, { pools }) {
  const pairs = pools.flatMap((pool) =>
    (pool.perceived_information_by_sbox ?? []).map((bits, i) => [pool.sboxes[i], bits]),
  );
  const shown = pairs.sort((a, b) => a[0] - b[0]).slice(0, MOST_BYTES_SHOWN),
    most = Math.max(0.01, ...shown.map(([, bits]) => bits ?? 0));
  const tiles = shown.map(([sbox, bits]) => ({
    label: `S-box ${sbox}`,
    value: fixed(bits, 2),
    strength: (0.5 * Math.max(0, bits ?? 0)) / most,
  }));
  return (
    tiles.length && {
      id: `${name}/information`,
      title: `Perceived information by S-box: ${name}`,
      wide: true,
      body: cells(tiles, "29 148 112"),
    }
  );
}

function modelCards(run) {
  const profilers = stagesOfType(run, "profiler");
  const fitted = profilers
    .filter(([, stage]) => stage.model)
    .map(([name, stage]) => [name, { pools: [], ...stage }]);
  return [
    modelsCard(fitted),
    ...profilers.map(([name, stage]) => trainingCard(name, stage)),
    ...fitted.map(([name, stage]) => informationCard(name, stage)),
  ];
}
