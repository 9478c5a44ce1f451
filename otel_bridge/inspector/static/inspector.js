"use strict";
// The pages work without this script. It adds copying, unfolding everything, and live updates.
const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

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

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-unfold]")) unfold(target);
});
for (const details of all("[data-unfolded] details")) details.open = true;

// Calls `onAnswer` with the text at `url`, again and again while the page is in view.
function poll(url, onAnswer, onState = () => {}) {
  const ask = async () => {
    try {
      if (!document.hidden) {
        const response = await fetch(url);
        if (response.status === 401) return location.reload();
        if (response.ok) onAnswer(await response.text());
        onState(response.ok);
      }
    } catch {
      onState(false);
    }
    setTimeout(ask, POLL_MS);
  };
  setTimeout(ask, POLL_MS);
}

function watchList(live) {
  let shown = live.innerHTML;
  const showState = (isLive) => {
    const words = isLive ? "live" : "not connected";
    if (byId("pulse").textContent !== words) byId("pulse").textContent = words;
    byId("pulse").classList.toggle("lost", !isLive);
  };
  const offerComparison = () => (byId("pair").firstElementChild.disabled = all("input:checked", live).length !== 2);
  const update = (page) => {
    const fresh = new DOMParser().parseFromString(page, "text/html").getElementById("live");
    const isSelecting = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
    if (fresh.innerHTML === shown || isSelecting) return;
    shown = fresh.innerHTML;
    const [ticked, focused, refusals] = [all("input:checked", live), document.activeElement.id, byId("refusals")];
    live.replaceChildren(...fresh.childNodes);
    for (const { id } of ticked) if (byId(id)) byId(id).checked = true;
    if (refusals && byId("refusals")) byId("refusals").open = refusals.open;
    if (live.contains(byId(focused))) byId(focused).focus({ preventScroll: true });
    offerComparison();
  };
  live.addEventListener("change", offerComparison);
  addEventListener("pageshow", offerComparison);
  showState(true);
  poll(location.href, update, showState);
}

// A run is not redrawn under its reader.
function watchRun(notice) {
  poll(notice.dataset.url, (version) => (notice.hidden = version === notice.dataset.version));
}

if (byId("live")) watchList(byId("live"));
if (byId("changed")) watchRun(byId("changed"));
