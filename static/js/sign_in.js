// Takes a page off the screen when its sign-in ends, by the time-out or in another tab. It needs no server.
(() => {
  const { person, idleSeconds, signIn } = document.currentScript.dataset;
  const tabs = new BroadcastChannel("sign-in");
  tabs.postMessage(person);
  if (!person) return;
  let activeAt = Date.now();
  let hasTyped = false;

  function end() {
    // What was typed and not saved is only hidden, until the same person has signed in again.
    if (hasTyped || document.querySelector("[data-unsaved]")) {
      document.body.classList.add("is-signed-out");
      document.getElementById("signed-out").hidden = false;
      return;
    }
    document.body.replaceChildren();
    document.title = "CardioMine";
    location.replace(`${signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
  }

  tabs.onmessage = ({ data }) => {
    if (data !== person) return end();
    activeAt = Date.now();
    if (!document.body.classList.contains("is-signed-out")) return;
    document.body.classList.remove("is-signed-out");
    document.getElementById("signed-out").hidden = true;
  };
  document.addEventListener("input", ({ target }) => {
    activeAt = Date.now();
    hasTyped ||= target.form?.getAttribute("method") === "post" && target.id !== "find";
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (!detail.successful) return;
    activeAt = Date.now();
    tabs.postMessage(person);
  });
  // By the clock, since a timer stands still while the computer sleeps.
  setInterval(() => Date.now() - activeAt > 1000 * idleSeconds && end(), 5000);
})();
