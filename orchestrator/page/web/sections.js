// Any tables and curves that result.json holds, such as a study's (see page.h).

function freeSection({ title, text, table: content, charts = [] }) {
  const chartCard = (chart, i) => {
    const series = (chart.series ?? []).map(({ label, x = [], y = [], low, high, dashed }) => ({
      label,
      x,
      y,
      low,
      high,
      dashed,
    }));
    return {
      id: `chart ${i}`,
      title: chart.title,
      plot: { series, x: chart.x, y: chart.y, logX: chart.log_x, logY: chart.log_y },
    };
  };
  const body = [text && html("p", text), content && table(content.columns ?? [], content.rows ?? [])];
  return [title, [(text || content) && { id: "text", wide: true, body }, ...charts.map(chartCard)]];
}
