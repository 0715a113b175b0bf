// Lists what a reader could not read on the current page, as the browser has laid it out.
() => {
  const faults = [];
  const box = (element) => element.getBoundingClientRect();
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);

  // Ticks are in small type: centred under a horizontal axis, and set to the right beside a vertical one.
  const checkAxes = (labels) => {
    const ticks = (anchor) => labels.filter((label) => label.size == 12 && label.anchor == anchor);
    const isBare = (label) => /^[\d.,]+$/.test(label.text) && label.text != "0";
    const titles = labels.filter((label) => label.size == 13);
    const namesAcross = (tick) => (title) =>
      title.bold
        ? title.box.top < tick.box.top && title.box.left <= tick.box.right
        : title.anchor == "middle" && title.box.top > tick.box.top;
    const isVertical = titles.some((title) => title.anchor == "middle");
    const namesDown = (tick) => (title) => title.anchor == "start" && title.box.top < tick.box.top;
    const unnamed = [
      ...ticks("middle").filter((tick) => isBare(tick) && !titles.some(namesAcross(tick))),
      ...ticks("end").filter((tick) => isVertical && isBare(tick) && !titles.some(namesDown(tick))),
    ];
    if (unnamed.length) faults.push(`no unit at ${unnamed[0].text}: ${labels[0].text}`);
    if (!ticks("middle").length || (isVertical && ticks("end").length < 2)) faults.push(`no scale: ${labels[0].text}`);
  };

  for (const chart of [...document.querySelectorAll("svg")].filter((svg) => box(svg).width > 0)) {
    const frame = box(chart);
    const labels = [...chart.querySelectorAll("text")].map((text) => ({
      text: text.textContent.trim(),
      box: box(text),
      size: Math.round(text.getAttribute("font-size")),
      bold: text.getAttribute("font-weight") == "bold",
      anchor: text.getAttribute("text-anchor"),
    }));
    labels.forEach(({ text, box: own }, index) => {
      if (own.left < frame.left || own.right > frame.right || own.top < frame.top || own.bottom > frame.bottom) {
        faults.push(`clipped: ${text}`);
      }
      if (own.height < 10) faults.push(`too small: ${text}`);
      for (const other of labels.slice(index + 1)) {
        if (shared(own, other.box, "left", "right") > 0 && shared(own, other.box, "top", "bottom") > 1) {
          faults.push(`overlap: ${text} | ${other.text}`);
        }
      }
    });
    checkAxes(labels);
  }
  for (const element of document.querySelectorAll("td, th, li, summary, p, h1, pre, figure, nav")) {
    if (element.scrollWidth > element.clientWidth + 1) faults.push(`overflows: ${element.textContent.trim()}`);
  }
  // A table may scroll sideways if its first column leaves room for the others; in a wide window, only the grid may.
  for (const table of document.querySelectorAll(".scroll")) {
    const first = table.querySelector("th");
    if (!first || table.scrollWidth <= table.clientWidth + 1) continue;
    if (box(first).width > 0.55 * table.clientWidth || (innerWidth > 1000 && !table.matches("#queries > *"))) {
      faults.push(`cut off sideways: ${table.querySelector("tr").textContent}`);
    }
  }
  if (document.body && document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
}
