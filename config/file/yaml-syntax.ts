/** Runs the YAML parser on a file's bytes, leaving every scalar as a string. */

import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { CST, Document, ErrorCode, LineCounter, YAMLError } from 'yaml';
import { Composer, Lexer, Parser } from 'yaml';

/** Resources nest 7 levels deep, and Kubernetes' managedFields about 14. */
const MAX_DEPTH = 64;

const SYNTAX_HINTS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'YAML is indented with spaces; replace the tab',
  BAD_INDENT: 'check the indentation, and that each bracket above is closed',
  BLOCK_AS_IMPLICIT_KEY: 'align this field with its siblings, or quote a value that contains ": "',
  MULTILINE_IMPLICIT_KEY: 'write each field as "name: value", with a space after the colon',
  MISSING_CHAR: 'check the quotes, brackets and indentation here and just above',
  BAD_ALIAS: 'put quotes around a value that starts with * or &',
};

export class ParseError extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export function parseDocuments(bytes: Uint8Array, lines: LineCounter): Iterable<Document.Parsed> {
  // Concatenated files can have a byte order mark at the start of each part.
  const text = legacyHookDecode(bytes, 'utf-8')
    .replace(/^\uFEFF/gm, '')
    .replace(/\r\n?/g, '\n');
  // The library's duplicate key check takes quadratic time, so yaml-tree.ts detects duplicates instead.
  const options = { schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false };
  return new Composer({ ...options, customTags: ['null'] }).compose(parseTokens(text, lines));
}

/** Throws beyond `MAX_DEPTH`. The library would otherwise parse all of the nesting and then overflow the stack. */
function* parseTokens(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > MAX_DEPTH + 2) {
      throw new ParseError(lines.linePos(parser.offset).line, `a config file may nest at most ${MAX_DEPTH} deep`);
    }
  }
  yield* parser.end();
}

export function createSyntaxError({ code, message, pos }: YAMLError, lines: LineCounter): ParseError {
  const hint = SYNTAX_HINTS[code] ?? 'correct the syntax, or put the value in quotes';
  // Drop the text after the colon: it may quote the source, which may contain a Secret.
  return new ParseError(lines.linePos(pos[0]).line, `not valid YAML (${message.split(': ')[0]}); ${hint}`);
}
