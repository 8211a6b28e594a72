// Plots, on dygraphs. A plot is described by
//   {x, y: axis names, logX, logY, range and yStep: of y, bands: [{from, to, label}], lines: [{y, label}], histogram,
//    series: [{label, colour, dashed, thin, x: [], y: [], low: [], high: []}]}
// or, along a trace, with `curve` (see decodeCurve), `origin`, `rowLabel` and a first `zoom` in place of `series`.
// The library is never given a label, since it would treat that as markup.

const PALETTE = ["#2563c9", "#d9622b", "#1d9470", "#8b4fc9", "#c2342c", "#0f93b3", "#a8860b", "#c94f95"];
const colourOf = (index, count) =>
  count <= PALETTE.length
    ? PALETTE[index]
    : `hsl(${(215 + (index % 16) * 157.5) % 360} 62% ${index % 2 ? 50 : 41}%)`;
const shadeOf = (index) => `hsl(${190 + 5 * (index % 8)} 70% ${64 - 2.5 * (index % 8)}% / 0.7)`;

function decodeNumbers(hex) {
  const digit = (at) => (hex.charCodeAt(at) & 15) + 9 * (hex.charCodeAt(at) >> 6);
  return new Uint16Array(hex.length / 4).map(
    (_, i) => (digit(4 * i) << 4) | digit(4 * i + 1) | (digit(4 * i + 2) << 12) | (digit(4 * i + 3) << 8),
  );
}

// The encoding is described in state.h.
function decodeCurve({ rows, samples, step, low, high, codes, owners }) {
  const values = new Float32Array(decodeNumbers(codes)).map((code) =>
    code === 65535 ? NaN : low + (code * (high - low)) / 65534,
  );
  return {
    rows,
    samples,
    step,
    low,
    high,
    values,
    length: values.length / rows,
    owners: owners && decodeNumbers(owners),
  };
}

// The samples in view, as the lowest and highest under each pixel: a plot of any length costs the same.
function curveRows(curve, origin, [from, to], pixels) {
  const first = Math.max(0, Math.floor((from - origin) / curve.step));
  const end = Math.min(curve.length, Math.ceil((to - origin) / curve.step) + 1);
  const stride = Math.ceil((end - first) / pixels);
  const rows = [];
  for (let at = first; at < end; at += stride) {
    const stop = Math.min(at + stride, end);
    const [early, late] = [at, stop - 1].map((i) => [origin + i * curve.step]);
    for (let offset = 0; offset < curve.values.length; offset += curve.length) {
      let low = offset + at,
        high = low;
      for (let i = low + 1; i < offset + stop; i++) {
        if (!(curve.values[i] >= curve.values[low]) && known(curve.values[i])) low = i;
        if (curve.values[i] > curve.values[high] || !known(curve.values[high])) high = i;
      }
      early.push(curve.values[Math.min(low, high)]);
      late.push(curve.values[Math.max(low, high)]);
    }
    rows.push(early);
    if (stop - at > 1) rows.push(late);
  }
  // The library zooms out no further than its data, so both ends of the trace are always there.
  const blank = (x) => [x, ...Array(curve.rows).fill(null)];
  if (first > 0) rows.unshift(blank(origin));
  if (end < curve.length) rows.push(blank(origin + (curve.length - 1) * curve.step));
  return rows;
}

// The library pads a logarithmic x axis to below zero, so it is given the logarithms on a plain one.
function seriesRows({ series, logX }) {
  const rows = new Map();
  series.forEach(({ x, y, low, high }, column) =>
    x.forEach((at, i) => {
      if (!known(at) || !known(y[i]) || (logX && at <= 0)) return;
      if (!rows.has(at)) rows.set(at, [logX ? Math.log10(at) : at, ...series.map(() => null)]);
      rows.get(at)[column + 1] = [low?.[i] ?? y[i], y[i], high?.[i] ?? y[i]];
    }),
  );
  return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

const roundStep = (rough) =>
  [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(rough))).find((step) => step >= rough);

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

// A given `step` is used unless the view is too narrow for it.
function ticker(logarithmic, spacing, least, format, step) {
  return (low, high, pixels) => {
    const count = Math.max(2, pixels / spacing),
      decades = Math.log10(high / low);
    let ticks = [];
    if (logarithmic && low > 0 && decades > 0.7)
      for (let e = Math.floor(Math.log10(low)); e <= Math.log10(high); e++)
        ticks.push(...(decades * 3 <= count * 1.9 ? [1, 2, 5] : [1]).map((m) => m * 10 ** e));
    else
      ticks = multiples(
        high - low > 2 * step ? step : roundStep(Math.max((high - low) / count, least)),
        low,
        high,
      );
    return ticks.filter((v) => v >= low && v <= high).map((v) => ({ v, label: format(v) }));
  };
}

const onLogarithms = (tick) => (low, high, pixels) =>
  tick(10 ** low, 10 ** high, pixels).map(({ v, label }) => ({ v: Math.log10(v), label }));

class Chart {
  constructor() {
    this.node = html(
      "div.chart",
      html("div.axis-name", (this.yName = html("span")), (this.readout = html("span.readout"))),
      (this.plot = html("div.plot")),
      (this.xName = html("div.axis-name.across")),
      (this.legend = html("div.legend")),
    );
  }

  // Keeps the zoom.
  show(plot) {
    const signature = JSON.stringify({ ...plot, curve: undefined });
    if (signature === this.signature && plot.curve === this.shown.curve) return;
    this.signature = signature;
    this.shown = plot;
    const { curve } = plot;
    const series =
      plot.series ??
      Array.from({ length: curve.rows }, (_, row) => ({
        label: plot.rowLabel?.(row),
        colour: plot.rowLabel ? undefined : shadeOf(row),
        thin: true,
      }));
    this.series = series.map((one, i) => ({ ...one, colour: one.colour ?? colourOf(i, series.length) }));
    this.xName.textContent = plot.x ?? "";
    this.yName.textContent = plot.y ?? "";
    const listed = this.series.filter((one) => one.label && !one.unlisted);
    const chip = ({ label, colour, dashed }) =>
      html("span", html(dashed ? "i.dashed" : "i", { style: `color: ${colour}` }), label);
    this.legend.replaceChildren(...(series.length > 1 && listed.length <= 32 ? listed.map(chip) : []));
    if (this.graph) this.graph.updateOptions({ ...this.options(), file: this.rows() });
    else
      (this.graph = new Dygraph(this.plot, this.rows(), this.options())).updateOptions({
        dateWindow: plot.zoom ?? null,
      });
  }

  rows() {
    const { curve, origin = 0 } = this.shown;
    this.view = this.graph?.isZoomed("x") ? this.graph.xAxisRange() : [-Infinity, Infinity];
    return curve
      ? curveRows(curve, origin, this.view, Math.max(this.plot.clientWidth, 500))
      : seriesRows(this.shown);
  }

  options() {
    const { curve, logX, logY, range, yStep, histogram, series } = this.shown;
    const style = ({ colour, dashed, thin, x }) => ({
      color: colour,
      strokeWidth: thin ? 1 : 2,
      strokePattern: dashed ? [5, 4] : null,
      drawPoints: Boolean(x) && !histogram && (x.length === 1 || (!thin && x.length <= 40)),
    });
    const wholeX = curve || series.every(({ x }) => x.every(Number.isInteger));
    const xTicker = ticker(logX, 80, wholeX ? 1 : 1e-12, logX ? brief : figure);
    const axis = {
      axisLineColor: "#c5ccd8",
      gridLineColor: "#e6e9ef",
      gridLineWidth: 1,
      axisLabelFontSize: 11,
    };
    return {
      labels: ["x", ...this.series.map((_, i) => `s${i}`)],
      series: Object.fromEntries(this.series.map((one, i) => [`s${i}`, style(one)])),
      customBars: !curve,
      connectSeparatedPoints: !curve,
      stepPlot: Boolean(histogram),
      fillAlpha: 0.18,
      pointSize: 2.2,
      highlightCircleSize: this.series.length > 4 ? 0 : 3,
      legend: "never",
      xRangePad: curve ? 0 : 8,
      yRangePad: 8,
      rightGap: 18,
      panEdgeFraction: 1e-6,
      axes: {
        x: {
          ...axis,
          drawGrid: !curve,
          axisLabelWidth: curve ? 60 : 44,
          ticker: logX ? onLogarithms(xTicker) : xTicker,
        },
        y: {
          ...axis,
          logscale: Boolean(logY),
          valueRange: range ?? null,
          axisLabelWidth: 42,
          ticker: ticker(logY, 34, 1e-12, brief, yStep),
        },
      },
      underlayCallback: (context, area, graph) => this.drawMarks(context, area, graph),
      drawCallback: (graph, first) => first || this.followZoom(graph),
      highlightCallback: (event, x, points) => this.read(event, x, points),
      unhighlightCallback: () => (this.readout.textContent = ""),
    };
  }

  followZoom(graph) {
    const view = graph.isZoomed("x") ? graph.xAxisRange() : [-Infinity, Infinity];
    if (this.shown.curve && String(view) !== String(this.view))
      queueMicrotask(() => graph.updateOptions({ file: this.rows() }));
  }

  read(event, x, points) {
    const pointer = event.clientY - this.plot.getBoundingClientRect().top;
    const distance = (point) => Math.abs(point.canvasy - pointer);
    const nearest = points.filter((point) => known(point.yval)).sort((a, b) => distance(a) - distance(b))[0];
    if (!nearest) return;
    const { curve, origin = 0, rowLabel, logX } = this.shown;
    const label = curve?.owners
      ? rowLabel(curve.owners[Math.round((x - origin) / curve.step)])
      : this.series[nearest.name.slice(1)].label;
    this.readout.textContent = `${label ? `${label}: ` : ""}${figure(nearest.yval)} at ${figure(logX ? 10 ** x : x)}`;
  }

  drawMarks(context, area, graph) {
    context.save();
    context.font = `10px ${getComputedStyle(this.node).fontFamily}`;
    context.textAlign = "center";
    let free = -Infinity; // labels are left out where they would collide
    for (const { from, to, label } of this.shown.bands ?? []) {
      const left = graph.toDomXCoord(from),
        width = Math.max(1, graph.toDomXCoord(to) - left);
      context.fillStyle = "#2563c914";
      context.fillRect(left, area.y, width, area.h);
      context.fillStyle = "#566274";
      const middle = left + width / 2,
        half = context.measureText(label).width / 2;
      if (width < 4 || middle - half < free) continue;
      context.fillText(label, middle, area.y + 10);
      free = middle + half + 3;
    }
    context.textAlign = "right";
    context.strokeStyle = context.fillStyle = "#c2342c";
    context.setLineDash([4, 4]);
    for (const { y, label } of this.shown.lines ?? []) {
      const height = Math.round(graph.toDomYCoord(y)) + 0.5;
      context.stroke(new Path2D(`M${area.x} ${height}h${area.w}`));
      context.fillText(label ?? "", area.x + area.w - 4, height - 4);
    }
    context.restore();
  }
}
