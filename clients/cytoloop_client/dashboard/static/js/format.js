// Numbers as people read them. A figure is a pair: the number and its unit.

export const NONE = ["–"];

export const count = (value) => value.toLocaleString("en");

export const rounded = (value) =>
  value >= 100 ? count(Math.round(value)) : value.toFixed(value >= 1 ? 1 : 2);

export function duration(seconds) {
  if (seconds < 1) return [rounded(seconds * 1000), "ms"];
  if (seconds < 100) return [seconds.toFixed(seconds < 10 ? 1 : 0), "s"];
  if (seconds < 6000) return [(seconds / 60).toFixed(seconds < 600 ? 1 : 0), "min"];
  return [(seconds / 3600).toFixed(1), "h"];
}

export function speed({ pixels_per_frame, pixels_per_second }, pixelSize) {
  const [scale, length] = pixelSize ? [pixelSize, "µm"] : [1, "px"];
  if (pixels_per_second === null) return [rounded(pixels_per_frame * scale), `${length}/frame`];
  const perSecond = pixels_per_second * scale;
  if (perSecond >= 1) return [rounded(perSecond), `${length}/s`];
  return [rounded(perSecond * 60), `${length}/min`];
}

export const cellName = ({ cell, label }) => label ?? `#${cell}`;

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
