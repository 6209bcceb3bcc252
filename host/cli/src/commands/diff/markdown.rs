//! A review for a pull request, in which everything that an author wrote stays text.

use remit_definition::Change;

use super::base::Changed;
use super::{how, label};
use crate::terminal::{line, out};

/// The most characters of one value.
const SHOWN: usize = 1000;

/// A code span, inside which no markup, link or mention has any effect.
fn code(text: &str) -> String {
    let text = line(text);
    let text = if text.chars().nth(SHOWN).is_some() { format!("{text:.SHOWN$}… (cut short)") } else { text };
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let padding = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

pub fn show(verdict: &str, commit: &str, files: &[Changed]) {
    out!("## {}\n", verdict.trim_end_matches('.'));
    match files {
        [] => out!("No definition, prompt, schema, tool binding or policy pack has changed since `{commit:.12}`."),
        _ => out!("Compared with `{commit:.12}`."),
    }
    for Changed { file, changes } in files {
        out!("\n### {}\n", code(file));
        for change @ Change { direction, subject, .. } in changes {
            out!("- **{}** {}{}", label(*direction).0, code(subject), how(change, code));
        }
    }
}
