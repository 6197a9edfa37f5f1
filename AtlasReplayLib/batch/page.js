const [main, show, order, search, count] = ["main", "#show", "#order", "#search", "#count"].map(
  (selector) => document.querySelector(selector));
const cases = [...main.children];
const nameOf = (article) => article.querySelector(".scan").textContent;
const largestFirst = (key) => (a, b) => (b.dataset[key] ?? -1) - (a.dataset[key] ?? -1);
const orders = {
  doubt: () => 0,
  name: (a, b) => nameOf(a).localeCompare(nameOf(b), undefined, { numeric: true }),
  volume: largestFirst("volume"),
  density: largestFirst("density"),
};

function update() {
  for (const article of [...cases].sort(orders[order.value])) {
    const kinds = ["", article.className, article.dataset.decision ?? "undecided"];
    article.hidden = !kinds.includes(show.value) || !nameOf(article).toLowerCase().includes(search.value.toLowerCase());
    main.append(article);
  }
  count.textContent = `${cases.filter((article) => !article.hidden).length} of ${cases.length}`;
}

for (const control of [show, order, search]) {
  control.addEventListener("input", update);
  control.addEventListener("change", update);
}
for (const details of document.querySelectorAll("details")) {
  const picture = { src: details.dataset.picture, alt: "The contours on every slice" };
  details.addEventListener("toggle", () => details.append(Object.assign(new Image(), picture)), { once: true });
}
update();
