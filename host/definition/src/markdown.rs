//! The sections and list items of a Markdown body. Nothing inside a code fence is either.

use std::ops::Range;

use crate::names::fold;

/// Each line outside code fences, and the line that opens one, with its offset.
fn prose_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut offset, mut fence) = (0, None::<&str>);
    text.split_inclusive('\n').filter_map(move |line| {
        let start = offset;
        offset += line.len();
        let trimmed = line.trim();
        let marks = trimmed.chars().next().filter(|c| matches!(c, '`' | '~'));
        let run = marks.map_or_default(|mark| &trimmed[..trimmed.len() - trimmed.trim_start_matches(mark).len()]);
        match fence {
            Some(open) if run == trimmed && run.starts_with(open) => fence = None,
            Some(_) => {}
            None => {
                fence = Some(run).filter(|run| run.len() >= 3 && !trimmed[run.len()..].contains('`'));
                return Some((start, line));
            }
        }
        None
    })
}

/// Where the text under the heading `## title` lies.
pub(crate) fn section(text: &str, title: &str) -> Option<Range<usize>> {
    let mut headings = prose_lines(text).filter(|(_, line)| line.starts_with("## ") || line.starts_with("# "));
    let (at, heading) =
        headings.find(|(_, line)| line.strip_prefix("## ").is_some_and(|name| fold(name) == fold(title)))?;
    Some(at + heading.len()..headings.next().map_or(text.len(), |(next, _)| next))
}

/// One item of a list, with the lines that continue it.
pub(crate) struct Item<'a> {
    pub range: Range<usize>,
    pub is_numbered: bool,
    /// Without its marker.
    pub text: &'a str,
}

/// The outermost list items of the section `title`.
pub(crate) fn items<'a>(text: &'a str, title: &str) -> Vec<Item<'a>> {
    let Some(range) = section(text, title) else { return Vec::new() };
    let lines: Vec<_> = prose_lines(&text[range.clone()]).filter(|(_, line)| !line.trim().is_empty()).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let marker = |line: &str| {
        let (marker, _) = line.trim_start().split_once(' ')?;
        let is_numbered = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
        (is_numbered || matches!(marker, "-" | "*" | "+")).then_some((indent(line) + marker.len(), is_numbered))
    };
    let outermost = lines.iter().filter(|(_, line)| marker(line).is_some()).map(|(_, line)| indent(line)).min();
    let items = lines.iter().enumerate().filter(|(_, (_, line))| Some(indent(line)) == outermost).filter_map(
        |(index, &(at, line))| {
            let (width, is_numbered) = marker(line)?;
            let ends_it = |&&(next_at, next): &&(usize, &str)| {
                let after_gap = text[..range.start + next_at].trim_end_matches([' ', '\t']).ends_with("\n\n");
                indent(next) <= indent(line) && (marker(next).is_some() || after_gap || next.starts_with('#'))
            };
            let end = lines[index + 1..].iter().find(ends_it).map_or(range.end, |(next, _)| range.start + next);
            Some(Item { range: range.start + at..end, is_numbered, text: text[range.start + at + width..end].trim() })
        },
    );
    items.collect()
}
