// The keyboard's way through the patient list and the visit form. The server does all the checking.
(() => {
  const CHECK_AFTER_MS = 120;
  const ANSWER_KEYS = { y: "yes", n: "no", u: "unknown", c: "contraindicated", d: "declined" };
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // Arrows walk the results. Enter opens the only one, or registers somebody who was not found.
  function enhanceFinder(form) {
    const results = () => [...document.querySelectorAll("[data-result]")];
    let isOpening = false;
    form.addEventListener("submit", () => (isOpening = form.q.value.trim() !== ""));
    // The browser applies `autofocus` only when it next paints, and a key pressed before that would be lost.
    if (document.activeElement === document.body) form.q.focus({ preventScroll: true });
    document.addEventListener("htmx:afterSettle", ({ detail }) => {
      const searched = new URLSearchParams(detail.requestConfig?.headers["X-Search"]).get("q") ?? "";
      if (searched !== form.q.value) return; // It answers what was typed earlier.
      const found = results();
      if (isOpening) found.length === 1 ? found[0].click() : found[0]?.focus();
      isOpening = false;
    });
    document.addEventListener("keydown", (event) => {
      const stops = [form.q, ...results()];
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !stops.includes(event.target)) return;
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    });
  }

  function warnBeforeLeaving(form) {
    let isUnsaved = "unsaved" in form.dataset;
    form.addEventListener("input", () => (isUnsaved = true));
    window.addEventListener("submit", (event) => (isUnsaved &&= event.target !== form || event.defaultPrevented));
    window.addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
  }

  function checkWhileTyping(form) {
    const shown = new Map();
    let timer, request;
    async function check() {
      request?.abort();
      request = new AbortController();
      const body = new URLSearchParams([...new FormData(form), ["check", ""]]);
      const options = { method: "POST", body, headers: { "HX-Request": "true" }, signal: request.signal };
      // If this fails, saving checks everything again.
      const answer = await fetch(form.action, options).then((r) => (r.ok ? r.json() : null)).catch(() => null);
      if (!answer) return;
      form.querySelector("#date-note")?.replaceChildren(answer.date);
      form.date?.classList.toggle("is-invalid", answer.date !== "");
      for (const row of form.querySelectorAll("[data-row]")) {
        const note = answer.notes[row.dataset.row] ?? "";
        const place = row.querySelector("[data-note]");
        if (shown.get(row) === note || place.contains(document.activeElement)) continue;
        shown.set(row, note);
        place.innerHTML = note;
        if (!place.querySelector(".value-error")) row.querySelector(".is-invalid")?.classList.remove("is-invalid");
      }
    }
    form.addEventListener("input", (event) => {
      if (event.target.matches("[data-jump], textarea")) return;
      clearTimeout(timer);
      timer = setTimeout(check, CHECK_AFTER_MS);
    });
  }

  function enhanceSheet(form) {
    const jump = form.querySelector("[data-jump]");
    const variables = JSON.parse(jump.parentElement.querySelector("script").textContent);
    const changed = (input) => input.dispatchEvent(new Event("input", { bubbles: true }));
    const inputOf = (row) => row.querySelector("input:checked[type=radio]") ?? row.querySelector("input, select, textarea");

    function focus(input) {
      input?.closest("details")?.setAttribute("open", "");
      input?.focus();
      if (input?.matches("input")) input.select();
    }

    function moveOn(from, step = 1) {
      const stops = [...form.querySelectorAll("input, select, textarea, [data-save]")].filter((input) => {
        const isOtherAnswer = input.closest(".answers") && input !== inputOf(input.closest(".answers"));
        return input === from || (input.tabIndex >= 0 && input.offsetParent && !input.closest("details:not([open])") && !isOtherAnswer && !input.closest("[data-note]"));
      });
      focus(stops[stops.indexOf(from) + step]);
    }

    function answer(group, code) {
      for (const radio of group.querySelectorAll("input")) radio.checked = radio.value === code;
      changed(group);
    }

    function addInput(row, part, words, properties) {
      const name = `${row.dataset.row}.${part}`;
      if (form.elements[name]) return form.elements[name];
      const input = element("input", { className: "form-control form-control-sm", name, ...properties });
      const label = element("label", { textContent: `${words} ` });
      label.append(input);
      row.querySelector(".value-when").append(label);
      return input;
    }

    function addResult(row) {
      const siblings = [...form.querySelectorAll(`[data-key="${row.dataset.key}"][data-row]`)];
      if (siblings.at(-1) !== row && !inputOf(siblings.at(-1)).value) return focus(inputOf(siblings.at(-1)));
      const name = `v.${row.dataset.key}~${1 + Math.max(...siblings.map((other) => +other.dataset.row.split("~")[1] || 1))}`;
      const copy = row.cloneNode(true);
      copy.querySelectorAll(".value-before, [name$='.source'], .value-when > *, [data-note] > *").forEach((part) => part.remove());
      for (const part of [copy, ...copy.querySelectorAll("*")]) {
        for (const attribute of ["id", "name", "for", "aria-describedby", "data-row"]) {
          if (part.hasAttribute(attribute)) part.setAttribute(attribute, part.getAttribute(attribute).replace(row.dataset.row, name));
        }
      }
      siblings.at(-1).after(copy);
      copy.querySelector("[name$='.unit']").value = form.elements[`${row.dataset.row}.unit`].value;
      inputOf(copy).value = "";
      addInput(copy, "time", "at", { placeholder: "hh:mm" });
      focus(inputOf(copy));
    }

    // It asks for the time and the end. Once a result has its time, it leads to another result.
    function showMore(row) {
      const asked = form.elements[`${row.dataset.row}.time`];
      if (row.matches(".value-number") && (asked?.value || asked === document.activeElement)) return addResult(row);
      const time = addInput(row, "time", "at", { placeholder: "hh:mm" });
      if ("lasting" in row.dataset) addInput(row, "until", "until", {}).toggleAttribute("data-date", !("countsDays" in row.dataset));
      focus(time);
    }

    // The row is made here and now, so that no key typed after Enter is lost while a request is under way.
    function addRow(variable) {
      const row = jump.parentElement.querySelector("template").content.querySelector(`.value-${variable.kind}`).cloneNode(true);
      const [label] = variable.names;
      for (const part of [row, ...row.querySelectorAll("*")]) {
        for (const attribute of part.attributes) attribute.value = attribute.value.replace(/KEY|NAME/, (word) => (word === "KEY" ? variable.key : label));
      }
      row.firstElementChild.textContent = label;
      row.toggleAttribute("data-lasting", variable.isLasting);
      if (variable.diastolic) row.dataset.diastolic = variable.diastolic;
      const [select, answers] = [row.querySelector("select"), row.querySelector(".answers")];
      const options = variable.options.map(([code, words]) => new Option(words, code));
      select?.replaceChildren(...(variable.kind === "choice" ? [new Option()] : []), ...options);
      if (select && !select.textContent) select.hidden = true;
      answers?.replaceChildren(
        ...variable.options.map(([code, words]) => {
          const choice = answers.firstElementChild.cloneNode(true);
          choice.querySelector("input").value = code;
          choice.querySelector("span").textContent = words[0].toUpperCase() + words.slice(1);
          return choice;
        }),
      );
      if (variable.before) row.querySelector(".value-note").append(" ", element("span", { className: "value-before", textContent: `Before: ${variable.before}` }));
      form.querySelector("[data-added]").append(row);
      return row;
    }

    const shownRow = (key) => form.querySelector(`[data-row][data-key="${key}"]`);
    const rowFor = (key) => shownRow(key) ?? addRow(variables.find((variable) => variable.key === key));

    // The closest match wins, and among equals the one that is on the form already.
    function jumpToField() {
      const wanted = jump.value.trim().toLowerCase();
      if (!wanted) return;
      const ranked = [...variables.filter(({ key }) => shownRow(key)), ...variables];
      const tests = [(name) => name === wanted, (name) => name.startsWith(wanted), (name) => name.includes(wanted)];
      const [found] = tests.flatMap((test) => ranked.filter(({ names }) => names.some((name) => test(name.toLowerCase()))));
      form.querySelector(".jump-note").textContent = found ? "" : "Nothing in the catalogue has that name.";
      if (!found) return;
      jump.value = "";
      focus(inputOf(rowFor(found.key)));
    }

    // "/" and "@" are ordinary characters in a name or a note, and so is "/" after the start of any value.
    function isText({ key, target }) {
      if (target.matches("textarea, [data-jump], .identity [dir=auto], [name=record_number]")) return true;
      return key === "/" && target.type === "text" && target.selectionStart > 0;
    }

    // "150/95" goes on in the diastolic field. The server splits what is pasted.
    const isSystolic = (row, input) => row?.dataset.diastolic && input.name === `v.${row.dataset.key}` && /^\d+\s*$/.test(input.value) && input.selectionStart === input.value.length;

    form.addEventListener("keydown", (event) => {
      const { key, target } = event;
      const [row, group, takesText] = [target.closest("[data-row]"), target.closest(".answers"), isText(event)];
      if (event.isComposing) return;
      if (key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit(form.querySelector("[data-save]"));
      else if (key === "Enter" && target === jump) jumpToField();
      else if (key === "Enter" && !target.matches("button, a, .value-wide textarea")) moveOn(target, event.shiftKey ? -1 : 1);
      else if (key === "/" && isSystolic(row, target)) focus(inputOf(rowFor(row.dataset.diastolic)));
      else if (key === "/" && !takesText) focus(jump);
      else if (key === "@" && !takesText && row?.querySelector("[data-more]")) showMore(row);
      else if (group && (key === "Delete" || key === "Backspace")) answer(group, null);
      else if (group && !event.ctrlKey && !event.metaKey && group.querySelector(`[value="${ANSWER_KEYS[key.toLowerCase()]}"]`)) {
        answer(group, ANSWER_KEYS[key.toLowerCase()]);
        moveOn(inputOf(group));
      } else return;
      event.preventDefault();
    });
    jump.addEventListener("input", (event) => [undefined, "insertReplacementText"].includes(event.inputType) && jumpToField());

    // A click on the chosen answer takes it back, since blank is not the same as "no".
    let chosenBefore;
    form.addEventListener("pointerdown", (event) => (chosenBefore = event.target.matches(".answers :checked") && event.target));
    form.addEventListener("click", ({ target }) => {
      if (target === chosenBefore) answer(target.closest(".answers"), null);
      chosenBefore = null;
      if (target.matches("[data-more]")) showMore(target.closest("[data-row]"));
      if (!target.matches("[data-rest-no]")) return;
      // It neither overturns an earlier answer, nor says "no" where that would be a risk factor.
      const rest = target.closest("section").querySelectorAll(".value:not([data-protective], :has(.value-before)) .answers:not(:has(:checked))");
      rest.forEach((group) => answer(group, "no"));
    });

    const named = document.getElementById(jump.dataset.focus || location.hash.slice(1));
    const blankName = form.querySelector(".identity input");
    const wanted = form.querySelector(".is-invalid, [data-wanted]:not(:checked)");
    // On a slow machine somebody may be typing already, and selecting their text would lose it.
    const isTyping = document.activeElement.matches("input, select, textarea");
    if (!isTyping) focus(named?.closest(".value") ? inputOf(named.closest(".value")) : (wanted ?? blankName ?? form.date));
    // Scrolling to the address's fragment can come after this, and takes the focus off the field.
    if (named?.closest(".value")) {
      addEventListener("load", () => document.activeElement === document.body && focus(inputOf(named.closest(".value"))));
    }
    checkWhileTyping(form);
  }

  document.querySelectorAll("[data-finder]").forEach(enhanceFinder);
  document.querySelectorAll("[data-sheet]").forEach(enhanceSheet);
  document.querySelectorAll("[data-sheet], [data-guard]").forEach(warnBeforeLeaving);
  document.querySelector("[data-print]")?.addEventListener("click", () => window.print());
  document.getElementById("trend")?.addEventListener("htmx:afterSettle", (event) => event.currentTarget.scrollIntoView({ block: "nearest" }));
})();
