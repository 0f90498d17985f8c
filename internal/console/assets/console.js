// Every page works without this. It adds live refresh, copy buttons, the / key, and dialogs that hold the focus.

const refreshEvery = 2000;
const doubleClick = 1000;
const toggle = document.getElementById("live");
const stale = document.getElementById("stale");
let pressing = false;
// served holds each region's markup as the server last sent it.
const served = new WeakMap();

const regions = () => [...document.querySelectorAll("[data-live]")];
const isOn = () => toggle.getAttribute("aria-pressed") === "true";

// XMLHttpRequest parses the page itself, so no string ever becomes markup here.
function fetchPage() {
	return new Promise((resolve) => {
		const request = new XMLHttpRequest();
		request.open("GET", location.href);
		request.responseType = "document";
		request.timeout = 40000;
		// The browser's Stop aborts it, which says nothing of the server.
		request.onabort = () => resolve(null);
		request.onloadend = () => resolve(request);
		request.send();
	});
}

// inUse keeps text from vanishing under a selection, and a link from moving under a click.
function inUse(region) {
	const selection = getSelection();
	return pressing || document.querySelector("dialog[open]") || (!selection.isCollapsed && selection.containsNode(region, true));
}

// replace hands the focus on to the same control, and else to the region.
function replace(region, fresh) {
	const focused = region.contains(document.activeElement) ? document.activeElement : null;
	const alike = (root) => [...root.querySelectorAll(focused.tagName)].filter((other) =>
		focused.id ? other.id === focused.id : ["href", "commandfor"].every((name) => other.getAttribute(name) === focused.getAttribute(name)));
	const place = focused && alike(region).indexOf(focused);
	served.set(region, fresh.innerHTML);
	region.replaceChildren(...fresh.cloneNode(true).childNodes);
	if (focused) {
		const heir = alike(region)[place] ?? alike(region)[0] ?? Object.assign(region, { tabIndex: -1 });
		heir.focus({ preventScroll: true });
	}
}

function refresh({ status, response }) {
	const failed = document.getElementById("failure");
	if (status === 200 && failed) {
		// A secret and the offer to repeat an action are shown only once, so their page must stay.
		return document.querySelector("#new-secret, #repeat") ?? location.reload();
	}
	const cause = response?.getElementById("cause")?.textContent ?? "the console has stopped; start it again, and open its new link";
	const warning = status === 200 || (failed && status === 502) ? "" : `This page is out of date: ${cause}`;
	if (stale.textContent !== warning) {
		stale.textContent = warning;
	}
	for (const region of status === 200 ? regions() : []) {
		// data-live may name another region to copy. An urgent one, a URL, is wrong once it is old, so it never waits.
		const fresh = response.getElementById(region.dataset.live || region.id);
		if (fresh && fresh.innerHTML !== served.get(region) && ("urgent" in region.dataset || !inUse(region))) {
			replace(region, fresh);
		}
	}
}

async function poll() {
	const answer = isOn() && !document.hidden && (await fetchPage());
	if (answer) {
		refresh(answer);
	}
	schedule();
}

function schedule() {
	toggle.hidden = regions().length === 0;
	if (!toggle.hidden) {
		setTimeout(poll, refreshEvery);
	}
}

function setLive(on) {
	toggle.setAttribute("aria-pressed", on);
	sessionStorage.setItem("live", on);
}

toggle.addEventListener("click", () => setLive(!isOn()));
addEventListener("pointerdown", (event) => (pressing = event.button === 0));
for (const type of ["pointerup", "pointercancel", "blur"]) {
	addEventListener(type, () => (pressing = false));
}

addEventListener("keydown", (event) => {
	const dialog = document.querySelector("dialog[open]");
	if (event.key === "Tab" && dialog) {
		const controls = [...dialog.querySelectorAll("a, button, select, input:not([type=hidden])")];
		const [from, to] = event.shiftKey ? [controls[0], controls.at(-1)] : [controls.at(-1), controls[0]];
		if (event.target === from) {
			event.preventDefault();
			to.focus();
		}
	} else if (event.key === "/" && !dialog && !event.ctrlKey && !event.metaKey && !event.target.closest("input, select")) {
		event.preventDefault();
		document.getElementById("search").focus();
		document.getElementById("search").select();
	}
});

// A double click sends a form once. Nothing waits for the answer, which never comes after the browser's Stop.
addEventListener("submit", (event) => {
	const form = event.target;
	if (form.ariaBusy) {
		event.preventDefault();
	} else if (form.method === "post") {
		form.ariaBusy = "true";
		setTimeout(() => (form.ariaBusy = null), doubleClick);
	}
});

addEventListener("click", async ({ target }) => {
	if (target.matches("[data-copy]")) {
		await navigator.clipboard.writeText(target.previousElementSibling.textContent);
		target.textContent = "Copied";
	} else if (target.matches("[commandfor]") && !("command" in target)) {
		// This browser is too old to open and close a dialog by itself.
		const dialog = document.getElementById(target.getAttribute("commandfor"));
		dialog.open ? dialog.close() : dialog.showModal();
	}
});

document.body.classList.toggle("copies", "clipboard" in navigator);
for (const region of regions()) {
	served.set(region, region.innerHTML);
}
setLive(sessionStorage.getItem("live") !== "false");
schedule();
