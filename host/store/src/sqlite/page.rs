//! The layout of SQLite's pages: <https://sqlite.org/fileformat.html#b_tree_pages>.

use std::ops::Range;

/// The bytes between a b-tree page's cell pointers and its cells, in a file that has `pages`. `None` for any other page.
pub(super) fn gap(page: &[u8], pages: u64) -> Option<Range<usize>> {
    let header = page.first_chunk::<8>()?;
    let [cells, content] = [3, 5].map(|at| usize::from(u16::from_be_bytes([header[at], header[at + 1]])));
    let pointers = match header[0] {
        // Leaves, and an index's inner pages. A pointer map can start as one of those does, but then has no cells.
        10 | 13 => 8,
        2 if cells > 0 => 12,
        _ => return None,
    };
    // Overflow and freelist pages start with a page's number. Read as one, these bytes are far past the file's end.
    let is_b_tree = u64::from(u32::from_be_bytes(*header.first_chunk()?)) > 2 * pages;
    let gap = pointers + 2 * cells..content;
    page.get(gap.clone()).filter(|_| is_b_tree).map(|_| gap)
}
