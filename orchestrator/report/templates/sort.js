for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement, body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = row => row.cells[heading.cellIndex].textContent.replaceAll(",", "");
    const order = (a, b) => {
      if (a === "–" || b === "–") return (a === "–") - (b === "–");  // empty cells stay last
      return sign * (isNaN(a - b) ? a.localeCompare(b, "en", {numeric: true}) : a - b);
    };
    body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
  });
}
