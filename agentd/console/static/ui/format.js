// Numbers and times, as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (number) => compact.format(number).replace("K", "k");

export const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const tokens = (usage) => count(usage.input_tokens + usage.output_tokens);

export const percent = (share) => (share === null ? "–" : `${Math.round(share * 100)}%`);

/** A name at the start, such as a path or a model's, keeps its case. */
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());

export const folderName = (path) => path.split("/").findLast(Boolean) ?? path;

/** An unknown price is a dash, and never $0. */
export function money(dollars) {
  if (dollars === null) return "–";
  if (dollars > 0 && dollars < 0.0001) return "<$0.0001";
  const digits = dollars > 0 && dollars < 0.01 ? 4 : 2;
  return `$${dollars.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function duration(seconds) {
  const whole = Math.round(seconds);
  if (seconds < 0.9995) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 59.5) return `${seconds < 9.95 ? seconds.toFixed(1) : whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function ago(moment) {
  const minutes = Math.floor((Date.now() - new Date(moment)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(moment).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

export function clock(moment) {
  const options = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  return new Date(moment).toLocaleString(undefined, options);
}
