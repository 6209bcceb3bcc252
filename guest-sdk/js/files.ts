// The functions of a granted mount. Paths are relative to the mount.

import { call, Failure, type Import } from "./stop";

/** A file or directory in a mount. */
export interface Entry {
  path: string;
  kind: "file" | "directory" | "symlink" | "other";
  size: number;
}

/** A line that a search found, counted from 1. */
export interface Hit {
  path: string;
  line: number;
  text: string;
}

const entry = (found: Entry): Entry => ({ ...found, size: Number(found.size) });

export function filesRead({ read, list, search, stat }: Import) {
  const readBytes = (path: string, offset = 0, length?: number): Uint8Array =>
    call(read!, path, BigInt(offset), length === undefined ? null : BigInt(length));
  return {
    /** A whole file, or at most `length` bytes of it from `offset`. */
    readBytes,
    /** A whole UTF-8 file, without its byte-order mark. */
    readText(path: string): string {
      const bytes = readBytes(path);
      try {
        return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
      } catch {
        throw new Failure({ code: "not_text", message: `\`${path}\` is not UTF-8 text` });
      }
    },
    /** The entries of a directory in name order, or with a glob, those that match it at any depth. */
    list(path = ".", glob?: string): { entries: Entry[]; truncated: boolean } {
      const { entries, truncated } = call(list!, path, glob);
      return { entries: entries.map(entry), truncated };
    },
    /** The lines that match a regular expression, in a file or the files below a directory. */
    search(path: string, pattern: string, glob?: string): { hits: Hit[]; truncated: boolean } {
      const { hits, truncated } = call(search!, path, pattern, glob);
      return { hits: hits.map((hit: Hit) => ({ ...hit, line: Number(hit.line) })), truncated };
    },
    /** The kind and size of what is at `path`. */
    stat: (path: string): Entry => entry(call(stat!, path)),
  };
}

export const filesWrite = ({ write, remove }: Import) => ({
  /** Creates or replaces a whole file in one step, creating the directories above it. */
  write: (path: string, contents: string | Uint8Array): void =>
    call(write!, path, typeof contents === "string" ? new TextEncoder().encode(contents) : contents),
  /** Removes a file or an empty directory. */
  remove: (path: string): void => call(remove!, path),
});
