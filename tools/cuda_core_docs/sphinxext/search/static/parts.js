// Search the parts of Pagefind's index as if they were one.

// How much BM25, which Pagefind scores by, makes of a word that `hits` of `pages` hold.
const rarity = (hits, pages) => Math.log(1 + (pages - hits + 0.5) / (hits + 0.5));

async function loadIndex() {
  const folder = new URL("_search/", location.href);
  const pagefind = await import(`${folder}guides/pagefind.js`);
  // A result doesn't name its part, so see which pages each part adds.
  const partOf = new Map();
  async function notePart() {
    const added = (await pagefind.search(null)).results.filter(({ id }) => !partOf.has(id));
    for (const { id } of added) partOf.set(id, added);
  }
  await notePart();
  for (const name of MERGED_PARTS) {
    await pagefind.mergeIndex(`${folder}${name}/`);
    await notePart();
  }

  // The pages that hold a word, best first. Each part would favour the words that are
  // rare within it, so that share of a score is taken out.
  async function find(word) {
    const { results } = await pagefind.search(word);
    const hits = new Map();
    for (const { id } of results) hits.set(partOf.get(id), (hits.get(partOf.get(id)) ?? 0) + 1);
    for (const result of results) {
      const part = partOf.get(result.id);
      result.score /= rarity(hits.get(part), part.length);
    }
    return results.sort((a, b) => b.score - a.score);
  }
  return { size: partOf.size, find };
}
