// What the console adds to plain pages and forms. All else works without it.

/** The page at `address`, or nothing while the server is out of reach. */
async function load(address) {
  const response = await fetch(address).catch(() => null);
  if (response?.redirected) location.reload();
  if (!response?.ok || response.redirected) return null;
  return new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
}

/** Puts `fresh` in the place of `region`, keeping the focus and how far its lists are scrolled. */
function swap(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement.id : "";
  const scrolled = [...region.querySelectorAll("[id].bounded")].map((list) => [list.id, list.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo(0, top);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  // A click that was meant for what was there before must not answer a request.
  for (const button of region.querySelectorAll(".request button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), 1000);
  }
}

/** Keeps the page's regions current, for as long as the server says that it is live. */
async function follow() {
  const regions = [...document.querySelectorAll("[data-region]")];
  const shown = new Map(regions.map((region) => [region, region.innerHTML]));
  // A thread that is shown again with a refused message is at its form's address.
  const address = location.pathname.replace(/\/messages$/, "") + location.search;
  let pause = document.querySelector("main").dataset.live;
  while (pause) {
    await new Promise((resolve) => setTimeout(resolve, Number(pause)));
    const page = document.hidden ? null : await load(address);
    if (!page?.querySelector("main")) continue;
    pause = page.querySelector("main").dataset.live;
    for (const region of regions) {
      const fresh = page.getElementById(region.id);
      if (!fresh || fresh.innerHTML === shown.get(region)) continue;
      shown.set(region, fresh.innerHTML);
      swap(region, fresh);
    }
  }
}

/** Shows what the agent that a message names could do, as the name is typed. */
function preview(form) {
  const box = form.elements.text;
  const mention = () => box.value.match(/^\s*(@\S{1,200})/)?.[1] ?? "";
  let asked = mention();
  let timer;
  const update = async () => {
    if (mention() === asked) return;
    const name = (asked = mention());
    const fresh = (await load(`${form.dataset.preview}?to=${encodeURIComponent(name)}`))?.getElementById("capability");
    if (fresh && name === asked) swap(document.getElementById("capability"), fresh);
  };
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(update, 150);
  });
  for (const link of form.querySelectorAll("[data-mention]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      box.value = box.value.replace(/^\s*(@\S*\s*)?/, `${link.dataset.mention} `);
      box.focus();
      update();
    });
  }
  box.setSelectionRange(box.value.length, box.value.length);
}

/** Reads chosen files into fields of their form, which is not sent until they are there. */
function attach(input) {
  const digits = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
  const hex = async (file) => Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => digits[byte]).join("");
  const suite = async (file) => [`cases/${file.name}`, await file.text()];
  input.addEventListener("change", async () => {
    const { hexInto, suitesInto } = input.dataset;
    const [button, files] = [input.form.querySelector("button"), [...input.files]];
    button.disabled = true;
    try {
      input.form.elements[hexInto ?? suitesInto].value = hexInto
        ? (await Promise.all(files.map(hex))).join("")
        : JSON.stringify(Object.fromEntries(await Promise.all(files.map(suite))));
    } finally {
      button.disabled = false;
    }
  });
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.querySelectorAll("[data-scripted]").forEach((part) => (part.hidden = false));
document.querySelectorAll("[data-preview]").forEach(preview);
document.querySelectorAll("input[type=file]").forEach(attach);
follow();
