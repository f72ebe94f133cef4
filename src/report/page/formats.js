// Numbers and names as text.

// Control characters and direction marks would hide or reorder what is beside them.
function printable(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (letter) => {
    const digits = letter.charCodeAt(0).toString(16);
    return digits.length <= 2 ? `\\x${digits.padStart(2, "0")}` : `\\u${digits.padStart(4, "0")}`;
  });
}

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

const figureText = (value) => (value === 0 || value >= 100 ? wholeNumbers : threeDigits).format(value);
const millisecondsText = (value) => `${figureText(value)} ms`;
const decibelsText = (value) => `${value.toFixed(1)} dB`;
const percentText = (share) => `${Math.round(100 * share)}%`;
const countText = (count, noun) => `${wholeNumbers.format(count)} ${noun}${count === 1 ? "" : "s"}`;

function metricText(value, unit = "") {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(value, 1)) / 3));
  const digits = power === 0 ? value : figureText(value / 1000 ** power);
  return `${digits} ${["", "k", "M", "G", "T"][power]}${unit}`.trim();
}

function shapesText(shapes) {
  return shapes.map((shape) => shape.map((size) => size ?? "?").join("×") || "scalar").join(", ");
}
