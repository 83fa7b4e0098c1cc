// Accepts and dismisses the proposals of a review list by keyboard.
for (const list of document.querySelectorAll("[data-cases]")) {
  const stops = [...list.querySelectorAll(".quoted, [data-onward]")];
  const move = (from, step) => stops[stops.indexOf(from.closest(".quoted, [data-onward]")) + step]?.focus();

  list.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    const buttons = [...(target.closest(".quoted")?.querySelectorAll("button") ?? [])];
    const button = buttons.find((each) => each.ariaKeyShortcuts === key.toLowerCase());
    if (step || button) event.preventDefault();
    if (step) move(target, step);
    else if (!event.repeat) button?.click(); // A key that is held down must not accept the whole list.
  });
  // The button is about to be replaced, so the focus leaves it.
  list.addEventListener("submit", ({ submitter }) => move(submitter, submitter.value === "restore" ? 0 : 1));
  stops[0]?.focus();
}
