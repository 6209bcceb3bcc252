//! Shows what was found in a definition, against its text.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use remit_definition::{Diagnostic, Loaded, Position, Severity};

use crate::terminal::line;

/// Prints the diagnostics that are at least as severe as `least` to standard error.
pub fn show(loaded: &Loaded, least: Severity) {
    for diagnostic in loaded.diagnostics.iter().filter(|diagnostic| diagnostic.severity <= least) {
        anstream::eprintln!("{}\n", render(loaded, diagnostic));
    }
}

fn render(loaded: &Loaded, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let path = line(loaded.path.display());
    let mut group = Group::with_title(level.primary_title(line(&diagnostic.message)));
    group = match diagnostic.at {
        Some(Position { line: number, column }) => {
            let text = line(loaded.text.lines().nth(number - 1).unwrap_or_default().replace('\t', " "));
            let start = text.char_indices().nth(column - 1).map_or(text.len(), |(offset, _)| offset);
            let end = text[start..].find([':', ' ', ',', ']', '}']).map_or(text.len(), |length| start + length);
            group.element(
                Snippet::source(text)
                    .path(path)
                    .line_start(number)
                    .annotation(AnnotationKind::Primary.span(start..end)),
            )
        }
        None => group.element(Origin::path(path)),
    };
    Renderer::styled().render(&[group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(line(help))))])
}
