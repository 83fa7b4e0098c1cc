// The cohort builder. The server words and counts the conditions; this adds the keyboard and removal.
(() => {
  if (window.hasCohortBuilder) return;
  window.hasCohortBuilder = true;
  const find = (selector) => document.querySelector(`#cohort-builder ${selector}`);

  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-remove-condition]");
    if (!button) return;
    button.closest("li").remove();
    find("#cohort-draft :is(input, select)").focus();
    htmx.trigger(document.body, "cohort-changed");
  });

  // Enter takes the first match, and waits for it if the search is still under way.
  let wantsFirstMatch = false;
  function takeFirstMatch() {
    if (!wantsFirstMatch || find("[data-term]")?.dataset.term !== find("#cohort-term")?.value) return;
    wantsFirstMatch = false;
    find("#cohort-matches button")?.click();
  }

  document.addEventListener("keydown", (event) => {
    if (!event.target.closest?.("#cohort-draft")) return;
    if (event.key === "Escape") find("[data-cancel-condition]")?.click();
    if (event.key !== "Enter" || event.target.matches("button")) return;
    event.preventDefault();
    wantsFirstMatch = Boolean(find("#cohort-term")?.value);
    find("[data-add-condition]")?.click();
    takeFirstMatch();
  });

  // A condition that is filled in but not yet added would be lost, so it is added first.
  document.addEventListener(
    "submit",
    (event) => {
      const add = event.target.querySelector("[data-add-condition]");
      if (!add) return;
      event.preventDefault();
      event.stopPropagation();
      add.click();
    },
    true,
  );

  function showFieldsThatApply() {
    const chosen = (name) => find(`[name=draft-${name}]`)?.value ?? "";
    const isComparison = /^[<>]/.test(chosen("test"));
    const applies = { amount: isComparison, unit: isComparison, days: chosen("moment") === "within" };
    for (const [name, isShown] of Object.entries(applies)) find(`[data-draft=${name}]`)?.toggleAttribute("hidden", !isShown);
  }
  document.addEventListener("change", showFieldsThatApply);
  document.addEventListener("htmx:afterSwap", showFieldsThatApply);
  document.addEventListener("htmx:afterSettle", takeFirstMatch);
})();
