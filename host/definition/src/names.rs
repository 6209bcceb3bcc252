//! How names that people write are compared, and how they become WIT names.

use heck::ToKebabCase;

/// A name without its case, spaces, hyphens and underscores, for comparing spellings.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '-' | '_') && !c.is_whitespace()).flat_map(char::to_lowercase).collect()
}

/// The WIT name for an outside name: `getOrder` and `get_order` are `get-order`, `2fa` is `n2fa`.
pub fn wit_name(name: &str) -> String {
    let words: Vec<String> = name
        .to_kebab_case()
        .split('-')
        .map(|word| match word.is_ascii() {
            true => word.to_owned(),
            false => format!("u{}", const_hex::encode(word)),
        })
        .collect();
    let name = words.join("-");
    match name.starts_with(|c: char| c.is_ascii_lowercase()) {
        true => name,
        false => format!("n{name}"),
    }
}

/// Whether `name` can identify an agent, tool, operation or event in paths, records and terminals.
pub(crate) fn is_identifier(name: &str) -> bool {
    name.len() <= 128
        && name.chars().any(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || " ._-+#@&()':,".contains(c))
}

/// Splits a list written on one line at its commas, leaving `Agent(a, b)` whole.
pub(crate) fn split_list(text: &str) -> Vec<&str> {
    if fold(text) == "none" {
        return Vec::new();
    }
    let mut depth = 0_usize;
    let mut previous = ' ';
    let mut rest = text.chars().skip(1);
    text.split(move |c| {
        let (before, after) = (std::mem::replace(&mut previous, c), rest.next());
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let inside_number = before.is_ascii_digit() && after.is_some_and(|c| c.is_ascii_digit());
        c == ',' && depth == 0 && !inside_number
    })
    .map(str::trim)
    .filter(|item| !item.is_empty())
    .collect()
}
