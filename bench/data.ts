// What the benchmark's upstream returns. All of it is made up, from a seed that each run prints.

export const SEED = Number(process.env.BENCH_SEED ?? Math.floor(Math.random() * 1e9));

let state = SEED || 1;
function below(limit: number): number {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return Math.floor((state / 2 ** 32) * limit);
}

const WORDS = `the order was shipped after review and customer asked about delivery refund invoice renewal plan support
  team replied with details on pricing for next quarter while waiting approval from finance`.split(/\s+/);

const digits = (count: number): string => Array.from({ length: count }, () => below(10)).join("");
const words = (count: number): string => Array.from({ length: count }, () => WORDS[below(WORDS.length)]).join(" ");
const day = (): string => new Date(Date.UTC(2026, below(12), 1 + below(28), below(24), below(60))).toISOString();

function contact(index: number): object {
  return {
    id: `ct_${digits(8)}`,
    name: `Sample Contact ${index}`,
    phone: `+55119${digits(8)}`,
    email: `sample.${digits(5)}@example.com`,
    blocked: false,
    updated_at: day(),
    note: words(3),
  };
}

/** Prose with dates, amounts and ids, and an e-mail address in one paragraph out of ten. */
function prose(characters: number): string {
  let text = "";
  while (text.length < characters) {
    const address = below(10) === 0 ? ` Write to desk.${digits(4)}@example.com.` : "";
    text += `${words(30)}, on ${day().slice(0, 10)}. Order ${digits(6)} came to $${digits(3)}.${digits(2)}. ${words(25)}.${address}\n`;
  }
  return text.slice(0, characters);
}

function html(paragraphs: number): string {
  const paragraph = () => `<p style="margin:0">${words(40)} <a href="https://example.com/${digits(6)}">more</a></p>`;
  return `<html><body>${Array.from({ length: paragraphs }, paragraph).join("")}</body></html>`;
}

/** As servers send data: once as structured content, and once as JSON in a text block. */
const structured = (value: object): object => ({
  content: [{ type: "text", text: JSON.stringify(value) }],
  structuredContent: value,
});
const text = (value: string): object => ({ content: [{ type: "text", text: value }] });

/** Every correct reply holds this, through any gateway. */
export const MARKER = "sample-ok";

export const ITEM = { id: "it_1", status: MARKER, version: 7 };
export const CONTACTS = { status: MARKER, contacts: Array.from({ length: 50 }, (_, index) => contact(index)) };

/** The result of each tool. */
export const RESULTS: Record<string, object> = {
  small: text(`${MARKER}: the order was shipped`),
  streamed: text(`${MARKER}: the order was shipped`),
  page: structured(CONTACTS),
  document: text(`${MARKER} ${prose(199_000)}`),
  records: text(
    JSON.stringify({ status: MARKER, contacts: Array.from({ length: 800 }, (_, index) => contact(index)) }),
  ),
  mail: text(JSON.stringify({ status: MARKER, body: html(3) })),
  newsletter: text(JSON.stringify({ status: MARKER, body: html(400) })),
  get_item: structured(ITEM),
  update_item: text(MARKER),
};
