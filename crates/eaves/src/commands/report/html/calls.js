
// The flame graph zooms by two variables, from which the style sheet places every bar.
const flame = document.getElementById("flame");
if (flame) {
  const [search, found, unzoom] = ["search", "found", "unzoom"].map((id) => document.getElementById(id));
  const extent = (bar) => ["--x", "--w"].map((name) => Number(bar.style.getPropertyValue(name)));
  const zoom = ([from, span]) => {
    flame.style.setProperty("--from", from);
    flame.style.setProperty("--span", span);
    unzoom.hidden = span >= 100;
  };
  document.getElementById("finder").hidden = false;
  flame.addEventListener("click", ({ target }) => target !== flame && zoom(extent(target)));
  unzoom.addEventListener("click", () => zoom([0, 100]));
  search.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    const mark = (part, text) => part.classList.toggle("match", wanted !== "" && text.toLowerCase().includes(wanted));
    const spans = all("div", flame).filter((bar) => mark(bar, bar.title.replace(/^\S+/, ""))).map(extent);
    // A match below another one is part of its time.
    let [reached, sum] = [0, 0];
    for (const [from, span] of spans.sort(([a], [b]) => a - b)) {
      sum += Math.max(0, from + span - Math.max(from, reached));
      reached = Math.max(reached, from + span);
    }
    found.value = wanted && `${sum.toFixed(1)}% of the time`;
    for (const call of all(".call").filter((call) => mark(call, call.textContent.replace(/^\S+/, "")))) {
      for (let part = call.parentElement; part.id !== "tree"; part = part.parentElement) part.open = true;
    }
  });
}
