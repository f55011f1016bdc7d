import { distance } from 'fastest-levenshtein';

/** Returns the choice with the smallest edit distance to `word`, if that is small enough for a typo. */
export function findClosestMatch(word: string, choices: readonly string[]): string | undefined {
  const lowerCaseWord = word.toLowerCase();
  let best: { choice: string; edits: number } | undefined;
  for (const choice of choices) {
    const maxEdits = Math.max(2, choice.length / 3);
    if (Math.abs(lowerCaseWord.length - choice.length) > maxEdits) continue;
    const edits = distance(lowerCaseWord, choice.toLowerCase());
    if (edits <= maxEdits && edits < choice.length && edits < (best?.edits ?? Infinity)) best = { choice, edits };
  }
  return best?.choice;
}

/** Suggests the closest match for `word`, or lists all choices if none is close. */
export function formatSuggestion(word: string, choices: readonly string[]): string {
  const choice = findClosestMatch(word, choices);
  if (choice) return `did you mean "${choice}"?`;
  return choices.length === 1 ? `use ${choices[0]}` : `use one of ${choices.join(', ')}`;
}
