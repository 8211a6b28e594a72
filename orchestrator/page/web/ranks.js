// The rank against traces, its spread, and the guessing entropy of each byte.

const rankAxis = (bits) => ({ y: "log₂ of the key's rank", range: [0, bits], yStep: bits / 4 });

// A live capture's provisional ranks are not stored, so an open page remembers those that it has seen.
const provisional = new Map();

function provisionalPoints({ name, point }) {
  if (!provisional.has(name)) provisional.set(name, new Map());
  return [...provisional.get(name).set(point.attack_traces, point).values()];
}

// A curve holds each model against all attack traces, then the last model at each number of attack traces.
function curveParts({ name, curve = [], point }) {
  if (point.provisional) return { profiling_traces: [], attack_traces: provisionalPoints({ name, point }) };
  const points = [...curve, point],
    most = (member) => Math.max(...points.map((one) => one[member] ?? 0));
  const profiling = curve.filter((one) => one.attack_traces === most("attack_traces"));
  return {
    profiling_traces: profiling,
    attack_traces: points.filter((one) => (one.profiling_traces ?? 0) === most("profiling_traces")),
  };
}

function rankCurveCard(attacks, member, title, x) {
  const line = (points, part) => ({
    x: points.map((one) => one[member]),
    ...Object.fromEntries(
      [
        ["y", "log2_rank"],
        ["low", "log2_low"],
        ["high", "log2_high"],
      ].map(([axis, name]) => [axis, points.map((one) => part(one)?.[name])]),
    ),
  });
  const series = [...attacks]
    .sort((a, b) => a.name.localeCompare(b.name))
    .flatMap((attack, i) => {
      const points = curveParts(attack)[member],
        colour = colourOf(i, attacks.length);
      if (unique(points.map((one) => one[member])).length < 2) return [];
      const joint = attack.point.joint
        ? [{ label: `${attack.name}, joint`, colour, dashed: true, ...line(points, (one) => one.joint) }]
        : [];
      return [{ label: attack.name, colour, ...line(points, (one) => one) }, ...joint];
    });
  // A flat line at rank 1 says nothing about how many profiling traces are needed.
  if (!series.length || (member !== "attack_traces" && series.every(({ y }) => !y.some(Boolean))))
    return null;
  const caption =
    member === "attack_traces"
      ? "The band is the interval of the estimate."
      : "Each model in turn, against all attack traces.";
  return {
    id: member,
    title,
    caption,
    plot: { series, x, logX: true, ...rankAxis(Math.max(...attacks.map(attackedBitsOf))) },
  };
}

function spreadCard(attack) {
  const rungs = (attack.groups?.curve ?? []).filter((rung) => rung.count > 1),
    x = rungs.map((rung) => rung.size);
  const [min, q25, median, q75, max] = ["min", "q25", "median", "q75", "max"].map((name) =>
    rungs.map((rung) => rung.quantiles[name]),
  );
  const series = [
    { label: "median", colour: PALETTE[0], x, y: median, low: q25, high: q75, unlisted: true },
    { colour: PALETTE[0], x, y: median, low: min, high: max, thin: true },
  ];
  const caption = `Median, quartiles and extremes over separate groups, for ${repeatedBitsOf(attack)} bits of the key.`;
  return (
    rungs.length && {
      id: "spread",
      title: "Spread between groups",
      caption,
      plot: { series, x: "Attack traces in a group", logX: true, ...rankAxis(repeatedBitsOf(attack)) },
    }
  );
}

const MOST_BYTES_SHOWN = 64;

function entropyCards({ guessing_entropy: entropy }) {
  if (!entropy?.attack_traces?.length) return [];
  const { orders, subkeys, attack_traces: x } = entropy,
    shown = subkeys.slice(0, MOST_BYTES_SHOWN);
  const byByte = (rungs, style) =>
    shown.map((subkey, i) => ({
      label: `byte ${subkey}`,
      unlisted: true,
      thin: true,
      x,
      y: rungs.map((rung) => rung[i]),
      ...style,
    }));
  const mean = {
    label: "mean of the bytes",
    colour: "#17212f",
    x,
    y: entropy.subkey_ranks.map((rung) => sum(rung) / rung.length),
  };
  const success = [
    ...byByte(entropy.subkey_success_rates, { colour: "#b3c7ea" }),
    { label: `all ${subkeys.length} bytes`, colour: PALETTE[0], x, y: entropy.success_rate },
  ];
  const over = `Over ${counted(orders, "random order")} of the traces. A thin line for each ${shown.length < subkeys.length ? `of the first ${shown.length} bytes` : "byte"}.`;
  return [
    {
      id: "entropy",
      title: "Guessing entropy",
      caption: over,
      plot: {
        series: [...byByte(entropy.subkey_ranks), mean],
        x: "Attack traces",
        y: "Mean rank of a byte (1 is first)",
        logX: true,
        range: [0, null],
      },
    },
    {
      id: "success",
      title: "Success rate",
      caption: `Over the same ${counted(orders, "order")}. Unlike the groups, they share their traces.`,
      plot: {
        series: success,
        x: "Attack traces",
        y: "Share of orders that put it first",
        logX: true,
        range: [0, 1],
      },
    },
  ];
}

function byteCard({ name, point }) {
  const ranks = point.byte_ranks ?? [],
    more = ranks.length - MOST_BYTES_SHOWN;
  const tiles = ranks.slice(0, MOST_BYTES_SHOWN).map((rank, i) => ({
    label: `byte ${point.subkeys?.[i] ?? i}`,
    value: figure(rank),
    strength: known(rank) ? (1 - Math.log2(rank) / 8) ** 2 : 0,
  }));
  const caption = `In the attack on ${name}. 1 is the first guess of 256, and 128.5 is chance.${more > 0 ? ` result.json has the other ${more}.` : ""}`;
  return (
    tiles.length && {
      id: "bytes",
      title: "Rank of each key byte",
      caption,
      wide: true,
      body: cells(tiles, "37 99 201"),
    }
  );
}

function attacksCard(attacks) {
  const rows = attacks.map((attack) => {
    const { point } = attack;
    return [
      attack.stage,
      attack.source,
      whole(point.profiling_traces || null),
      whole(point.attack_traces),
      attackedBitsOf(attack),
      fixed(point.log2_rank, 2),
      `${fixed(point.log2_low, 2)} to ${fixed(point.log2_high, 2)}`,
      ...(attacks.some((one) => one.point.joint) ? [fixed(point.joint?.log2_rank, 2)] : []),
      point.unconfirmed ? `${point.method}; unconfirmed` : point.method,
    ];
  });
  const columns = [
    "Ranker",
    "Source",
    "Profiling traces",
    "Attack traces",
    "Bits attacked",
    "log₂ rank",
    "Interval",
    ...(attacks.some((one) => one.point.joint) ? ["Joint"] : []),
    "Method",
  ];
  return (
    attacks.length > 1 && { id: "attacks", title: "All attacks", wide: true, body: table(columns, rows) }
  );
}

// There are none unless the report was asked to show them.
function keysCard(run) {
  const keysIn = (object) =>
    entries(object).flatMap(([name, value]) =>
      value?.constructor === Object
        ? keysIn(value)
        : name.includes("key") && /^[0-9a-f]+$/.test(value) && typeof value === "string"
          ? [[name, value]]
          : [],
    );
  const rows = guessesOf(run).flatMap((attack) =>
    keysIn(attack).map(([name, key]) => [
      attack.stage,
      attack.source,
      name.replaceAll("_", " "),
      html("code", key),
    ]),
  );
  return (
    rows.length && {
      id: "keys",
      title: "Keys",
      caption: "Shown on request. Keep this report as secret as the keys.",
      wide: true,
      body: table(["Stage", "Source", "", "Value"], rows),
    }
  );
}

function rankCards(run) {
  const attacks = rankedAttacks(run),
    [strongest] = attacks,
    repeated = repeatedAttack(run);
  if (!strongest) return [keysCard(run)];
  const named = (card) =>
    card && { ...card, title: attacks.length > 1 ? `${card.title}: ${repeated.name}` : card.title };
  return [
    rankCurveCard(attacks, "attack_traces", "Rank by attack traces", "Attack traces"),
    rankCurveCard(attacks, "profiling_traces", "Rank by profiling traces", "Profiling traces"),
    ...(repeated ? [spreadCard(repeated), ...entropyCards(repeated)] : []).map(named),
    byteCard(strongest),
    attacksCard(attacks),
    keysCard(run),
  ];
}
