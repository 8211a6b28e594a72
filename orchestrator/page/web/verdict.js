// The verdict in plain words. It can say that a device is broken; it never says that one is secure.

// The strongest first.
function rankedAttacks(run) {
  const rankers = stagesOfType(run, "ranker");
  return rankers
    .flatMap(([stage, { attacks }]) =>
      entries(attacks).flatMap(([source, attack]) => {
        if (!attack.standing) return [];
        const point = attack.final ?? attack.latest,
          rank = attack.standing.joint ? point.joint : point;
        const name = rankers.length > 1 ? `${source} (${stage})` : source;
        return [{ ...attack, stage, source, point, rank, name, bits: rank.log2_rank }];
      }),
    )
    .sort((a, b) => a.standing.place - b.standing.place);
}

const attackedBitsOf = ({ point }) => (point.key_bits ?? 128) - (point.bits_not_attacked ?? 0);
const missingBitsOf = (attack) => attack.point.bits_not_attacked ?? 0;

// A note that several stages make stands once, after all their names.
function notesOf(run) {
  const { error, findings = [] } = run.result,
    makers = new Map();
  for (const [name, { notes = [] }] of entries(run.stages))
    for (const note of notes)
      if (!findings.includes(note)) makers.set(note, [...(makers.get(note) ?? []), name]);
  return [
    ...(error ? [error] : []),
    ...[...makers].map(([note, names]) => [html("b", names.join(", ")), ": ", note]),
  ];
}

// Not every kind of attack is repeated on groups of traces; the strongest that is stands in for the rest.
const repeatedAttack = (run) => rankedAttacks(run).find((attack) => attack.groups);

// With AES-256 the groups attack the first round only.
const repeatedBitsOf = (attack) => 8 * attack.guessing_entropy?.subkeys.length || attackedBitsOf(attack);

function spreadWords(run, strongest) {
  const attack = repeatedAttack(run);
  if (!attack) return "How much this varies from one set of attack traces to another was not measured.";
  const { count, size, quantiles, success_rate: success } = attack.groups;
  if (!(count > 1))
    return "There are too few attack traces to say how much this varies from one set of them to another.";
  const part =
    repeatedBitsOf(attack) < attackedBitsOf(attack) ? ` of the first ${repeatedBitsOf(attack)} bits` : "";
  const whose = attack.name === strongest.name ? "" : ` in the attack on ${attack.name}`;
  const range =
    quantiles.max - quantiles.min < 0.05
      ? ["is always ", power(quantiles.median)]
      : [
          "varies from ",
          power(quantiles.min),
          " to ",
          power(quantiles.max),
          ", with a median of ",
          power(quantiles.median),
        ];
  const first = success ? `; in ${Math.round(success * count)} of them it is 1.` : ".";
  return [
    `Given only ${counted(size, "attack trace")} at a time, in ${count} separate groups, the rank${part}${whose} `,
    range,
    first,
  ];
}

function rankVerdict(run, attack) {
  const { point, bits } = attack,
    attacked = attackedBitsOf(attack),
    missing = missingBitsOf(attack);
  const subject = missing > 0 ? "attacked part of the key" : "key",
    first = bits === 0,
    reached = attack.standing.in_reach;
  const unconfirmed = reached && point.unconfirmed,
    doubted = notesOf(run).length > 0 || run.result.findings?.length > 0;
  const headline = unconfirmed
    ? `The ${subject} ranks high, but that is unconfirmed`
    : first
      ? `The ${subject} was recovered`
      : reached
        ? `The ${subject} is within reach of a search`
        : point.contradicted
          ? "The scores contradict the given key; read the notes before drawing a conclusion"
        : doubted
          ? "The attack failed; read the notes before drawing a conclusion"
          : `This attack did not recover the ${subject}`;
  const effort = `With ${point.profiling_traces ? `${whole(point.profiling_traces)} profiling and ` : ""}${counted(point.attack_traces, "attack trace")}, `;
  const words = [
    [
      effort,
      first
        ? `the right ${missing > 0 ? "value" : "key"} is the first guess out of `
        : ["an attacker would try about ", power(bits), " of "],
      power(attacked),
      first ? ". " : " candidates to reach the right one. ",
      missing > 0 &&
        html(
          "b",
          `This is a partial attack: ${missing} bits of the key were not attacked, and nothing is known about their safety.`,
        ),
    ],
    !reached && "That does not show that the device is secure: more traces or a better model may do better.",
    spreadWords(run, attack),
  ];
  const { log2_low: low, log2_high: high } = attack.rank;
  return {
    tone: reached && !unconfirmed ? "broken" : "open",
    headline,
    words,
    rank: { bits, attacked },
    facts: [
      ["Strongest attack", attack.name],
      ["Interval of the estimate", low === high ? "exact" : `${fixed(low, 2)} to ${fixed(high, 2)} bits`],
      point.joint && [
        "Rank by round, and joint",
        [power(point.log2_rank), ", ", power(point.joint.log2_rank)],
      ],
      point.profiling_traces && ["Profiling traces", whole(point.profiling_traces)],
      ["Attack traces", whole(point.attack_traces)],
      attack.threshold?.attack_traces && [
        ["Attack traces for a rank of ", power(attack.threshold.log2_rank)],
        whole(attack.threshold.attack_traces),
      ],
      ["Key bits attacked", `${attacked} of ${attacked + missing}`],
    ],
  };
}

const guessesOf = (run) =>
  entries(run.stages).flatMap(([stage, { attacks }]) =>
    entries(attacks).map(([source, attack]) => ({ ...attack, stage, source })),
  );

function unknownKeyVerdict(run) {
  const verified = guessesOf(run).find((attack) => attack.search?.verified);
  if (verified)
    return {
      tone: "broken",
      headline: "The key was recovered",
      words: [`The key found for ${verified.source} turns a known plaintext into its ciphertext.`],
    };
  const words = [
    "The attack gave a best guess, which was not verified. It may be right, so this does not show that the device is secure.",
  ];
  return (
    guessesOf(run).length > 0 && { tone: "open", headline: "The key is unknown, so it has no rank", words }
  );
}

function leakageVerdict(run) {
  const tests = stagesOfType(run, "leakage").flatMap(([, stage]) =>
    entries(stage.tests).flatMap(([, results]) => Object.values(results)),
  );
  const leaks = tests.some((test) => test.leaks);
  const words = [
    leaks
      ? "Its traces depend on the data that it handles. No key was ranked."
      : "That does not show that the device is secure: more traces or other tests may find leakage.",
  ];
  return (
    tests.length > 0 && {
      tone: leaks ? "broken" : "open",
      headline: leaks ? "The device leaks" : "These tests found no leakage",
      words,
    }
  );
}

function verdictOf(run) {
  const [attack] = rankedAttacks(run),
    unranked = unknownKeyVerdict(run);
  let verdict = (attack && rankVerdict(run, attack)) || unranked || leakageVerdict(run);
  if (attack && verdict.tone !== "broken" && unranked.tone === "broken")
    verdict = { ...verdict, ...unranked, words: [...unranked.words, ...verdict.words] };
  const summary = {
    tone: "plain",
    kicker: "Summary",
    headline: run.result.title,
    words: run.result.findings,
    findings: [],
  };
  if (run.status === "complete")
    return (
      verdict || (run.result.sections ? summary : { tone: "plain", headline: "No attack or test was run" })
    );
  const going = run.status === "running" || run.status === "starting";
  const headline = going
    ? "The evaluation is under way"
    : `The run ${run.status === "failed" ? "failed" : "was interrupted"}, so there is no verdict`;
  return {
    ...verdict,
    tone: going ? "plain" : "open",
    kicker: going ? "So far" : "Incomplete",
    headline,
    words: verdict.rank ? verdict.words.slice(0, 1) : [],
  };
}

function rankScale({ bits, attacked }) {
  const at = (value) => `${(100 * value) / attacked}%`;
  const ticks = [0, 1, 2, 3, 4].map((quarter) =>
    html("span.tick", { style: `left: ${quarter * 25}%` }, power((attacked * quarter) / 4)),
  );
  return html(
    "div.scale",
    html("span.track"),
    html("span.filled", { style: `width: ${at(bits)}` }),
    html("span.mark", { style: `left: ${at(bits)}` }),
    ticks,
  );
}

function verdictCards(run) {
  const {
    tone,
    kicker = "Verdict",
    headline,
    words = [],
    rank,
    facts: pairs,
    findings = run.result.findings ?? [],
  } = verdictOf(run);
  const list = (selector, items) =>
    items.length > 0 &&
    html(
      selector,
      items.map((item) => html("li", item)),
    );
  const body = html(
    `div.verdict.${tone}`,
    html(
      "div",
      html("div.kicker", kicker),
      html("div.headline", headline),
      html(
        "div.words",
        words.filter(Boolean).map((line) => html("p", line)),
      ),
    ),
    rank && html("div.figure", html("b", rank.bits === 0 ? "1" : power(rank.bits)), "rank of the key"),
    rank && rankScale(rank),
    pairs && facts(pairs),
    list(tone === "broken" ? "ul.findings.plain" : "ul.findings", findings),
    list(tone === "broken" ? "ul.findings.plain" : "ul.findings", notesOf(run)),
  );
  return [{ id: "verdict", wide: true, body }];
}
