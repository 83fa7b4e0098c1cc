// <input data-date> is plain text that the server reads. This adds a calendar, and asks which day 03/04 is.
(() => {
  const ICON_WIDTH = 36;
  const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function fill(input, text) {
    input.value = text;
    for (const name of ["input", "change"]) input.dispatchEvent(new Event(name, { bubbles: true }));
  }

  function openCalendar(input, isTouch) {
    document.querySelector(".date-calendar")?.remove();
    const calendar = element("input", { type: "date", className: "date-calendar", tabIndex: -1, ariaLabel: "Calendar" });
    const { left, top, height } = input.getBoundingClientRect();
    Object.assign(calendar.style, { left: `${left + scrollX}px`, top: `${top + scrollY}px`, height: `${height}px` });
    calendar.max = input.dataset.latest ?? "";
    if (/^\d{4}-\d\d-\d\d$/.test(input.value)) calendar.value = input.value;
    calendar.addEventListener("change", () => calendar.value && fill(input, calendar.value));
    document.body.append(calendar);
    calendar.getBoundingClientRect(); // The calendar opens where its input has been laid out.
    if (isTouch) calendar.focus(); // Safari on a phone opens it on focus.
    calendar.showPicker?.();
  }

  const isOnIcon = ({ target, offsetX }) => target.matches?.("[data-date]") && offsetX > target.clientWidth - ICON_WIDTH;
  document.addEventListener("click", (event) => isOnIcon(event) && openCalendar(event.target, event.pointerType === "touch"));
  document.addEventListener("keydown", (event) => {
    if (!(event.altKey && event.key === "ArrowDown" && event.target.matches("[data-date]"))) return;
    event.preventDefault();
    openCalendar(event.target, false);
  });

  function offerReadings(input) {
    if (input.nextElementSibling?.matches(".date-readings")) input.nextElementSibling.remove();
    const [first, second, year] = input.value.trim().match(/^(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4})$/)?.slice(1).map(Number) ?? [];
    if (first === second || ![first, second].every((part) => part >= 1 && part <= 12)) return;
    const choice = element("span", { className: "date-readings", role: "group", ariaLabel: "Which day is it?" });
    for (const text of [`${first} ${MONTHS[second - 1]} ${year}`, `${second} ${MONTHS[first - 1]} ${year}`]) {
      const choose = () => (input.focus(), fill(input, text));
      choice.append(element("button", { type: "button", className: "btn btn-sm btn-outline-primary", textContent: `${text}?`, onclick: choose }));
    }
    input.after(choice);
  }
  document.addEventListener("input", ({ target }) => target.matches("[data-date]") && offerReadings(target));
  document.querySelectorAll("[data-date]").forEach(offerReadings);
})();
