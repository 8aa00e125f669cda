// The search page. A query or a page's text only ever enters it as text, never as markup.

const MOST_RESULTS = 15;
const EXCERPT_WORDS = 32;
const FROM_A_FILE =
  "Opened as a file, this page can find only exact API names. For a full search, run " +
  "“python -m http.server” in the site's folder, and open the address that it prints.";

const field = document.querySelector(".bd-search-container input");
const statusLine = document.getElementById("search-status");
const list = document.getElementById("search-results");
let latest = 0;
let loading;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// The stretch of a section with most of the query's words, which are marked.
function excerpt(text, query) {
  const asked = new Set(wordsOf(query).filter((word) => !STOP_WORDS.has(word)).map(stem));
  const words = text.split(" ");
  const hits = words.map((word) => stemsOf(word).filter((each) => asked.has(each)));
  const counts = hits.map((_, i) => new Set(hits.slice(i, i + EXCERPT_WORDS - 8).flat()).size);
  const start = counts.indexOf(Math.max(...counts));
  const shown = words
    .slice(start, start + EXCERPT_WORDS)
    .flatMap((word, i) => [hits[start + i].length ? element("mark", word) : word, " "]);
  const more = start + EXCERPT_WORDS < words.length;
  return element("p", start ? "… " : "", ...shown, more ? "…" : "");
}

function render({ url, title, place, text }, query) {
  const link = Object.assign(element("a", title), { href: url });
  return element("li", element("small", place), link, text ? excerpt(text, query) : "");
}

async function search(query) {
  const names = findNames(query);
  if (!query.trim()) return [[], "Type a question, an API name or an error message."];
  if (location.protocol === "file:") return [names, FROM_A_FILE];
  let pages;
  try {
    pages = await findPages(await (loading ??= loadIndex()), query);
  } catch (error) {
    return [names, `The search index did not load (${error.message}). Try reloading.`];
  }
  const pageOf = (result) => result.url.split("#")[0];
  for (const name of names) name.text = pages.find((p) => p.url === name.url)?.text ?? "";
  const others = pages.filter((page) => !names.some((name) => pageOf(name) === pageOf(page)));
  const results = [...names, ...others].slice(0, MOST_RESULTS);
  const verdict = results.length ? "Best matches for" : "Nothing found for";
  return [results, `${verdict} “${query.length > 120 ? `${query.slice(0, 120)}…` : query}”`];
}

async function show(query) {
  const turn = ++latest;
  list.ariaBusy = true;
  const [results, message] = await search(query);
  if (turn !== latest) return; // The reader has typed on.
  list.replaceChildren(...results.map((result) => render(result, query)));
  statusLine.textContent = message;
  list.ariaBusy = false;
}

let pause;
field.addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams({ q: field.value })}`);
    show(field.value);
  }, 200);
});
const query = new URLSearchParams(location.search).get("q") ?? "";
field.value = query.replace(/\s+/g, " ");
if (!query) field.focus();
show(field.value);
