// Reads what report/packing.py stored in the page.

const ARRAYS = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };

function inflate(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function openStore() {
  const [{ shape, leaves, chunk_size }, buffer] = await Promise.all([
    inflate(byId("shape")).json(), inflate(byId("arrays")).arrayBuffer()]);
  const columns = leaves.map(({ choices, start, width, length }) =>
    ({ choices, codes: new ARRAYS[width](buffer, start, length) }));
  const bits = new Uint8Array(buffer);

  /** Whether a patient's list includes item `place`. */
  const marked = (list, place, patient) =>
    (bits[list.start + place * list.stride + (patient >> 3)] >> (patient & 7)) & 1;

  /** One patient's plain JSON out of a batch, like `row` in explanation/batch.py. */
  function row(part, patient) {
    if (part === null || typeof part !== "object") return part;
    if ("$each" in part) return columns[part.$each].choices[columns[part.$each].codes[patient]];
    const list = part.$some?.filter((_, place) => marked(part, place, patient)) ?? part;
    if (Array.isArray(list)) return list.map((item) => row(item, patient));
    return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, row(item, patient)]));
  }

  /** Replies and prompts are the bulk of a report, so they are unpacked a chunk at a time. */
  async function model(patient) {
    const element = byId(`model-${Math.floor(patient / chunk_size)}`);
    if (!element) return null;
    const { models, pieces } = await inflate(element).json();
    const found = models[patient % chunk_size];
    for (const message of found?.prompt ?? []) message.content = message.content.map((n) => pieces[n]).join("");
    return found;
  }

  const explanation = async (patient) => ({ ...row(shape.explanation, patient), model: await model(patient) });
  return { shape, row, marked, explanation };
}
