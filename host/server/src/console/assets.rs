//! The stylesheet, the script and the icon, which the binary carries.

use std::sync::LazyLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use remit_journal::Digest;

use super::table::{Route, Rule, page};

const FILES: [(&str, &str, &str); 3] = [
    ("/assets/console.css", "text/css; charset=utf-8", include_str!("../../assets/console.css")),
    ("/assets/console.js", "text/javascript; charset=utf-8", include_str!("../../assets/console.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

/// Pages add this to each file's address, so that a browser may keep the file until it changes.
pub(super) fn version() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| Digest::of(FILES.map(|file| file.2).concat().as_bytes()).hex());
    &DIGEST[..12]
}

pub(super) fn routes() -> [Route; 3] {
    FILES.map(|(path, media_type, text)| {
        page(Rule::Open, path, async move || ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "max-age=86400")], text))
    })
}
