//! A stranger's prose, reduced to what a reader can see.

/// Whether `c` shows as itself: it is no control, and neither hides nor reorders text.
pub fn is_visible(c: char) -> bool {
    match c.is_ascii() {
        true => !c.is_ascii_control(),
        // After a letter, `escape_debug` spares combining marks and escapes only what does not print.
        false => String::from_iter(['a', c]).escape_debug().count() == 2,
    }
}

/// What is visible of the first `limit` characters of `text`, on one line with single spaces.
pub fn visible_line(text: &str, limit: usize) -> String {
    let start = text.chars().take(limit).map(|c| if c.is_whitespace() { ' ' } else { c });
    let start: String = start.filter(|c| is_visible(*c)).collect();
    let ending = if text.chars().nth(limit).is_some() { "…" } else { "" };
    start.split_whitespace().collect::<Vec<_>>().join(" ") + ending
}
