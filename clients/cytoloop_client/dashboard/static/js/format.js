// Numbers as people read them. A figure is a pair: the number and its unit.

export const NONE = ["–"];

export const count = (value) => value.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const significant = (value) =>
  Math.abs(value) >= 100 ? count(Math.round(value)) : value.toPrecision(3);

export const rounded = (value) =>
  value >= 100 ? count(Math.round(value)) : value.toFixed(value >= 1 ? 1 : 2);

export function duration(seconds) {
  if (seconds < 1) return [rounded(seconds * 1000), "ms"];
  if (seconds < 100) return [seconds.toFixed(seconds < 10 ? 1 : 0), "s"];
  if (seconds < 6000) return [(seconds / 60).toFixed(seconds < 600 ? 1 : 0), "min"];
  return [(seconds / 3600).toFixed(1), "h"];
}

export const length = (micrometres) =>
  micrometres < 1000 ? [rounded(micrometres), "µm"] : [rounded(micrometres / 1000), "mm"];

export function speed({ pixels_per_frame, pixels_per_second }, pixelSize) {
  const [scale, unit] = pixelSize ? [pixelSize, "µm"] : [1, "px"];
  if (pixels_per_second === null) return [rounded(pixels_per_frame * scale), `${unit}/frame`];
  const perSecond = pixels_per_second * scale;
  if (perSecond >= 1) return [rounded(perSecond), `${unit}/s`];
  return [rounded(perSecond * 60), `${unit}/min`];
}

export const cellName = ({ cell, label }) => label ?? `#${cell}`;

/** Cut from the middle, as names tend to differ at their ends. */
export function shorten(text, most) {
  const [letters, half] = [[...text], (most - 1) / 2];
  if (letters.length <= most) return text;
  return [...letters.slice(0, Math.ceil(half)), "…", ...letters.slice(-Math.floor(half))].join("");
}

export function listed(names, most = 2) {
  const rest = names.length > most ? ` and ${count(names.length - most)} more` : "";
  return (
    names
      .slice(0, most)
      .map((name) => shorten(name, 24))
      .join(", ") + rest
  );
}

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
