//! The session's cookie, and what tells the console's own forms from another site's.

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST, HeaderName, ORIGIN, SET_COOKIE};
use remit_journal::Digest;

const NAME: &str = "remit_session";
/// A browser lets no other host, and no plain HTTP, set a cookie whose name starts so.
const LOCKED: &str = "__Host-";

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The secret of the session that a request is in, or nothing.
pub(super) fn secret(headers: &HeaderMap) -> &str {
    let lines = headers.get_all(COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    let cookies: Vec<_> =
        lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('=')).collect();
    let find = |prefix| cookies.iter().find(|(name, _)| name.strip_prefix(prefix) == Some(NAME));
    find(LOCKED).or(find("")).map_or("", |(_, secret)| secret)
}

/// Has the browser keep `secret` for so many `seconds`. Whatever ends TLS is in front of this process, so it takes
/// the word of the browser, or of the proxy, that the site is HTTPS.
pub(super) fn keep(request: &HeaderMap, secret: &str, seconds: i64) -> [(HeaderName, String); 1] {
    let says_https = |name| text(request, name).is_some_and(|said| said.to_ascii_lowercase().starts_with("https"));
    let is_https = says_https(ORIGIN.as_str()) || says_https("x-forwarded-proto");
    let (prefix, secure) = if is_https { (LOCKED, "; Secure") } else { ("", "") };
    [(SET_COOKIE, format!("{prefix}{NAME}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

/// What each of a session's forms carries. It gives the secret away no more than the store's hash of that does.
pub(super) fn seal(secret: &str) -> String {
    Digest::of(format!("remit.form\0{secret}").as_bytes()).hex()
}

/// Whether `form` carries the seal of the session with `secret`.
pub(super) fn is_sealed(form: &[u8], secret: &str) -> bool {
    let found = form.split(|byte| *byte == b'&').find_map(|field| field.strip_prefix(b"csrf="));
    // Comparing digests takes a time that says nothing of the seal.
    found.is_some_and(|found| Digest::of(found) == Digest::of(seal(secret).as_bytes()))
}

/// Whether the browser says that another site's page made the request.
pub(super) fn is_foreign(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, ORIGIN.as_str())) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            let hosts = [HOST.as_str(), "x-forwarded-host"].map(|name| text(headers, name));
            !origin.split_once("://").is_some_and(|(_, host)| hosts.contains(&Some(host)))
        }
        (None, None) => false,
    }
}
