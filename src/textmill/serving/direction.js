// The same rule as text/direction.py, for text that is typed in the browser.
const MARKUP = /(?:https?:\/\/|www\.)\S*|@\w+|\bRT\b/gu;
const WORD = /\p{L}[\p{L}\p{M}]*/gu;
const RIGHT_TO_LEFT = /^[\p{scx=Arabic}\p{scx=Hebrew}\p{scx=Syriac}\p{scx=Thaana}\p{scx=Nko}\p{scx=Adlam}]/u;
const SAMPLED_CHARACTERS = 2000;

// The value for a text's `dir` attribute: "rtl" if at least half of its words run that way, or else "ltr".
export function writingDirection(text) {
  const words = text.slice(0, SAMPLED_CHARACTERS).replace(MARKUP, " ").match(WORD) ?? [];
  const rightToLeft = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return rightToLeft && 2 * rightToLeft >= words.length ? "rtl" : "ltr";
}
