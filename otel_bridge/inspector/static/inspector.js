"use strict";
// The pages work without this script. It adds copying, unfolding, live updates, and keeping the reader's place.
const POLL_MS = 2000;
const PATIENCE_MS = 3000;
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// What a tab remembers between pages: ids and places, never a run's text. A saved file may have no storage.
function recall(key, otherwise) {
  try {
    return JSON.parse(sessionStorage.getItem(key)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer no clipboard over plain HTTP, except on loopback.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function unfold(button) {
  const open = button.toggleAttribute("data-open");
  for (const details of all("#transcript details")) details.open = open;
  button.textContent = open ? "Collapse all" : "Expand all";
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-unfold]")) unfold(target);
  if (target.matches("[data-reload]")) {
    event.preventDefault();
    location.reload();
  }
});
for (const details of all("[data-unfolded] details")) details.open = true;

// Asks for `url` again and again while the page is in view. The state is "live", "lost" or "signed-out".
function poll(url, onAnswer, onState) {
  const ask = async () => {
    const started = performance.now();
    // A server that is suspended neither answers nor refuses.
    const overdue = setTimeout(() => onState("lost"), PATIENCE_MS);
    try {
      if (!document.hidden) {
        const response = await fetch(url);
        if (response.ok) onAnswer(await response.text());
        onState(response.ok ? "live" : response.status === 401 ? "signed-out" : "lost");
      }
    } catch {
      onState("lost");
    }
    clearTimeout(overdue);
    // A costly search is repeated less often.
    setTimeout(ask, Math.min(Math.max(POLL_MS, 5 * (performance.now() - started)), 5 * POLL_MS));
  };
  setTimeout(ask, POLL_MS);
}

// The two runs that are ticked for a comparison stay so from page to page.
function keepTicks(live, form) {
  let ticked = recall("ticked", []);
  const show = () => {
    remember("ticked", ticked);
    for (const box of all("input[name=run]", live)) box.checked = ticked.includes(box.value);
    byId("ticked").textContent = ticked.join(" and ");
    form.querySelector("button").disabled = ticked.length !== 2;
  };
  live.addEventListener("change", ({ target }) => {
    ticked = ticked.filter((runId) => runId !== target.value);
    if (target.checked) ticked = [...ticked.slice(-1), target.value];
    show();
  });
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("run");
    for (const runId of ticked) formData.append("run", runId);
  });
  addEventListener("pageshow", show);
  return show;
}

function watchList(live, pulse) {
  const showTicks = byId("pair") ? keepTicks(live, byId("pair")) : () => {};
  let [shown, waiting, state] = [live.innerHTML, null, "live"];
  const isInUse = () =>
    live.querySelector("tbody:hover") || (!getSelection().isCollapsed && getSelection().containsNode(live, true));
  const redraw = () => {
    const [focused, opened] = [document.activeElement.id, all("details[id]", live)];
    shown = waiting.innerHTML;
    live.replaceChildren(...waiting.childNodes);
    waiting = null;
    for (const { id, open } of opened) if (byId(id)) byId(id).open = open;
    if (live.contains(byId(focused))) byId(focused).focus({ preventScroll: true });
    showTicks();
  };
  const refresh = () => {
    if (waiting && !isInUse()) redraw();
    const now = state === "live" && waiting ? "paused" : state;
    for (const words of pulse.children) words.hidden = words.dataset.state !== now;
  };
  const onAnswer = (page) => {
    const fresh = new DOMParser().parseFromString(page, "text/html").getElementById("live");
    waiting = fresh.innerHTML === shown ? null : fresh;
  };
  live.addEventListener("pointerleave", () => setTimeout(refresh));
  document.addEventListener("selectionchange", refresh);
  refresh();
  poll(location.href, onAnswer, (now) => {
    state = now;
    refresh();
  });
}

// Finding them goes through all runs, so it waits until a field is used.
function offerSuggestions(form) {
  const fill = async () => {
    const response = await fetch(form.dataset.suggestions).catch(() => null);
    if (!response?.ok) return;
    for (const [name, values] of Object.entries(await response.json())) {
      byId(`${name}-choices`)?.replaceChildren(...values.map((value) => new Option("", value)));
    }
  };
  form.addEventListener("focusin", fill, { once: true });
}

// A run is not redrawn under its reader.
function watchRun(watch) {
  let hasChanged = false;
  const onState = (state) => {
    const now = state === "live" && hasChanged ? "changed" : state;
    for (const notice of watch.children) notice.hidden = notice.dataset.state !== now;
  };
  poll(`${watch.dataset.url}/version`, (version) => (hasChanged = version !== watch.dataset.version), onState);
}

// The server knows where an event went that another span or page has taken over.
function followLink(watch) {
  const anchor = location.hash.slice(1);
  if (watch && /^at-[\w-]+$/.test(anchor) && !byId(anchor)) {
    location.replace(`${watch.dataset.url}/find/${anchor}${location.search}`);
  }
}

// Folds close on a reload, and rows out of view have guessed heights, so the browser's own memory of the place fails.
function keepPlace() {
  const key = `place ${location.pathname}${location.search}`;
  const nameOf = (element) => element.querySelector(".seq[id]")?.id ?? element.id;
  const foldNames = () => {
    const counts = new Map();
    return all("details").map((details) => {
      const holder = nameOf(details.closest(".event, .row") ?? details);
      counts.set(holder, (counts.get(holder) ?? 0) + 1);
      return [`${holder} ${counts.get(holder)}`, details];
    });
  };
  addEventListener("pagehide", () => {
    const top = all(".entry").find((entry) => entry.checkVisibility() && entry.getBoundingClientRect().bottom > 0);
    const open = foldNames().flatMap(([name, details]) => (details.open ? [name] : []));
    const row = top && scrollY > 0 ? { name: nameOf(top), offset: top.getBoundingClientRect().top } : null;
    remember(key, { open, row });
  });
  const place = recall(key, null);
  if (!place || performance.getEntriesByType("navigation")[0]?.type === "navigate") return;
  const open = new Set(place.open);
  for (const [name, details] of foldNames()) details.open = open.has(name);
  const entry = place.row && byId(place.row.name)?.closest(".entry");
  if (!entry) return;
  // The rows around it take their true heights over the next frames.
  const settle = (frames) => {
    scrollBy(0, entry.getBoundingClientRect().top - place.row.offset);
    if (frames) requestAnimationFrame(() => settle(frames - 1));
  };
  addEventListener("pageshow", () => settle(5), { once: true });
}

if (byId("live")) watchList(byId("live"), byId("pulse"));
all("form[data-suggestions]").forEach(offerSuggestions);
if (byId("watch")) watchRun(byId("watch"));
if (document.querySelector(".entry")) keepPlace();
followLink(byId("watch"));
addEventListener("hashchange", () => followLink(byId("watch")));
// A fragment never reaches the server. One on the form's address outlasts the redirect.
if (byId("sign-in")) byId("sign-in").action += location.hash;
// Going back, a browser refills the controls with what was typed last, which is not what the rows show.
addEventListener("pageshow", () => setTimeout(() => byId("filters")?.reset()));
