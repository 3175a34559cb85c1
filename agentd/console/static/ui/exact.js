// Text that a person approves: every character is seen, in the order in which it would run.

import { h } from "./dom.js";

// Controls, format and bidi marks, every space but the plain one, and letters that are drawn as nothing.
const UNSEEN = /((?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]|(?<=\p{M}{2})\p{M})/u;

const codeOf = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

/** Put the result in an element of class `exact`, whose style keeps right-to-left letters in place. */
export function exact(text) {
  return text.split(UNSEEN).map((piece, place) => (place % 2 ? h("mark.unseen", codeOf(piece)) : piece));
}

export const hasUnseen = (text) => UNSEEN.test(text);
