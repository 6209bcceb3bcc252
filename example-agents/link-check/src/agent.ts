// Follows each relative link of the workspace's Markdown files, to its file and its heading.

import { Blocked, Failure, files } from "remit";

const { workspace } = files;
const outlines = new Map<string, Set<string>>();

/** The lines of a file, with those of code blocks blank. */
function prose(path: string): string[] {
  const blank = (block: string) => block.replace(/[^\n]/g, "");
  return workspace
    .readText(path)
    .replace(/^(```|~~~)[^]*?^\1/gm, blank)
    .split(/\r?\n/);
}

/** The anchors that GitHub gives a file's headings. */
function anchors(path: string): Set<string> {
  const found = outlines.get(path) ?? new Set();
  for (const line of outlines.has(path) ? [] : prose(path)) {
    const heading = /^#+ (.*)/.exec(line)?.[1].trim().toLowerCase();
    if (heading === undefined) continue;
    const slug = heading.replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-");
    let anchor = slug;
    for (let copy = 1; found.has(anchor); copy++) anchor = `${slug}-${copy}`;
    found.add(anchor);
  }
  outlines.set(path, found);
  return found;
}

function problem(from: string, link: string): string | undefined {
  try {
    const [target, anchor] = link.split("#").map(decodeURIComponent);
    const parts = target.startsWith("/") ? [] : from.split("/").slice(0, -1);
    for (const part of target.split("/")) {
      if (part === ".." && parts.pop() === undefined) return "it leaves the workspace";
      if (!["", ".", ".."].includes(part)) parts.push(part);
    }
    const path = target ? parts.join("/") || "." : from;
    if (!anchor || !path.endsWith(".md")) workspace.stat(path);
    else if (!anchors(path).has(anchor.toLowerCase())) return "there is no such heading";
  } catch (error) {
    if (error instanceof Failure) return error.code === "not_found" ? "there is no such file" : error.message;
    if (error instanceof URIError) return "it is wrongly escaped";
    throw error;
  }
}

export default function run({ folder = "." }: { folder?: string }) {
  const { entries, truncated } = workspace.list(folder, "*.md");
  if (truncated) throw new Blocked("precondition_failed", "there are too many files; name a smaller `folder`");
  const links = entries
    .filter(({ kind }) => kind === "file")
    .flatMap(({ path }) =>
      prose(path).flatMap((text, at) =>
        Array.from(text.replace(/`[^`]*`/g, "").matchAll(/\]\(([^\s)]+)/g), ([, link]) => ({
          path,
          line: at + 1,
          link,
        })),
      ),
    )
    .filter(({ link }) => !/^([a-z][a-z0-9+.-]*:|\/\/)/i.test(link));
  const broken = links.map((found) => ({ ...found, why: problem(found.path, found.link) })).filter(({ why }) => why);
  return { links: links.length, broken };
}
