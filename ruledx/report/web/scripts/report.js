// Moving between the report's sections. The address holds the view, and the history its scroll position.

const stateOfAddress = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

/** Change the address without a step in the history. */
function rewrite(hash) {
  history.replaceState(history.state, "", hash);
  return stateOfAddress();
}

function keepPlace() {
  const inside = [...document.querySelectorAll(".view:not(.away) :is(.scroll, #list)")];
  history.replaceState({ top: scrollY, inside: inside.map((box) => [box.scrollLeft, box.scrollTop]) }, "");
}

async function route() {
  const [address, place] = [location.hash, history.state];
  const views = [...document.querySelectorAll(".view")];
  const view = views.find((each) => `#${each.dataset.name}` === address.split("?")[0]) ?? views[0];
  document.title = REPORT_TITLE;
  document.body.dataset.view = view.dataset.name;
  document.body.classList.remove("patient-open", "list-alone");
  for (const each of views) each.classList.toggle("away", each !== view);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash.split("?")[0] === `#${view.dataset.name}` ? "page" : null;
  }
  const show = await shows[view.dataset.name];
  if (address !== location.hash) return;
  const row = await show?.(stateOfAddress());
  if (address !== location.hash) return;
  if (row && !place) return row.scrollIntoView({ block: "center" });
  scrollTo(0, place?.top ?? 0);
  view.querySelectorAll(".scroll, #list").forEach((box, at) => place?.inside[at] && box.scrollTo(...place.inside[at]));
}

const REPORT_TITLE = document.title;
const shows = { rules: ruleTable(), patients: openStore().then(patientBrowser) };
history.scrollRestoration = "manual";
route();
addEventListener("hashchange", route);

// Browsers limit how often the history is written, so the position is saved at a pause or a click.
let scrolling;
addEventListener("scroll", () => { clearTimeout(scrolling); scrolling = setTimeout(keepPlace, 200); }, true);
addEventListener("click", keepPlace, true);
// After Back, a pending save would overwrite the scroll position of the restored view.
addEventListener("popstate", () => clearTimeout(scrolling));

// Collapsed parts are opened for printing.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const each of closed) each.open = true;
  addEventListener("afterprint", () => closed.forEach((each) => { each.open = false; }), { once: true });
});
