// An admission's stage: folds away what does not apply, and keeps a blank row under each series of results.
(() => {
  const form = document.querySelector("[data-stage]");
  if (!form) return;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const valueOf = (name) => form.elements[name]?.value ?? "";
  const answerOf = (key) => valueOf(`v.${key}`) || valueOf(key);

  // Back from a new admission's first save leads to what was saved, and not to a blank form for another one.
  if (location.pathname.endsWith("/new/") && !("unsaved" in form.dataset)) {
    const openArrival = document.querySelector("[data-open-arrival]")?.dataset.openArrival ?? "";
    if (!history.state) history.replaceState({ openArrival }, "");
    else if (openArrival && openArrival !== history.state.openArrival) location.replace(openArrival);
  }

  // A row with a value is never folded, so that nothing is saved unseen.
  function fold() {
    for (const cell of form.querySelectorAll("[data-applies-if]")) {
      const applies = JSON.parse(cell.dataset.appliesIf).some(([key, answers]) => answers.includes(answerOf(key)));
      cell.classList.toggle("is-folded", !applies && !valueOf(cell.querySelector("[name]").name));
    }
  }

  // The search can lead to a folded row, which then stays open.
  form.addEventListener("focusin", ({ target }) => {
    const cell = target.closest(".is-folded");
    cell?.classList.remove("is-folded");
    cell?.removeAttribute("data-applies-if");
    form.classList.toggle("is-searching", target.matches("[data-jump]"));
  });

  const single = form.dataset.single?.split(" ");
  const isSerial = (row) => single && row?.matches(".value-number") && !single.includes(row.dataset.key);

  function askForTime(row) {
    const name = `${row.dataset.row}.time`;
    if (form.elements[name]) return;
    const label = element("label", { textContent: "at " });
    label.append(element("input", { className: "form-control form-control-sm", name, placeholder: "hhmm" }));
    row.querySelector(".value-when").append(label);
  }

  function addBlankAfter(row) {
    const rows = [...form.querySelectorAll(`[data-row][data-key="${row.dataset.key}"]`)];
    if (row !== rows.at(-1)) return;
    const name = `v.${row.dataset.key}~${1 + Math.max(...rows.map((other) => +other.dataset.row.split("~")[1] || 1))}`;
    const blank = row.cloneNode(true);
    blank.querySelectorAll(".value-before, [name$='.source'], .value-when > *").forEach((part) => part.remove());
    blank.querySelector("[data-note]").replaceChildren();
    for (const part of [blank, ...blank.querySelectorAll("*")]) {
      part.classList.remove("is-invalid");
      for (const attribute of ["id", "name", "for", "aria-describedby", "data-row"]) {
        if (part.hasAttribute(attribute)) part.setAttribute(attribute, part.getAttribute(attribute).replace(row.dataset.row, name));
      }
    }
    Object.assign(blank.querySelector("input"), { value: "", placeholder: "Another" });
    blank.querySelector("[name$='.unit']").value = valueOf(`${row.dataset.row}.unit`);
    row.after(blank);
  }

  // A row from the search gets a series of its own. Moving it takes the focus away for a moment.
  function gather(row) {
    const [series, focused] = [element("div", { className: "series" }), document.activeElement];
    row.before(series);
    series.append(row);
    focused.focus();
  }

  function continueSeries(row) {
    if (!isSerial(row) || !valueOf(row.dataset.row)) return;
    if (row.parentElement.matches("[data-added]")) gather(row);
    askForTime(row);
    addBlankAfter(row);
  }

  form.addEventListener("input", ({ target }) => {
    fold();
    continueSeries(target.closest("[data-row]"));
  });
  form.querySelectorAll("[data-row]").forEach(continueSeries);

  // The day of the contact is seldom the day of death, so "Died" asks for the date afresh.
  const { status, date } = form.elements;
  if (status && status.value !== "died") {
    status.addEventListener("change", () => {
      if (status.value === "died" && date.value === date.defaultValue) date.value = "";
      else if (status.value !== "died" && !date.value) date.value = date.defaultValue;
    });
  }

  form.querySelector("[data-unfold]")?.addEventListener("click", ({ currentTarget: button }) => {
    button.ariaPressed = form.classList.toggle("is-unfolded");
  });

  // records.js then moves the focus to a refused value, or to the one that the address names.
  const isAskedElsewhere = location.hash || form.querySelector(".is-invalid, [data-wanted]:not(:checked)");
  if (!isAskedElsewhere && document.activeElement === document.body) {
    const first = form.querySelector(".stage-group .value:not(.is-folded *)");
    const input = first?.querySelector(":checked[type=radio]") ?? first?.querySelector("input, select, textarea");
    input?.focus({ preventScroll: true });
    input?.select?.();
  }
})();
