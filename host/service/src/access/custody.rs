//! Which tokens a member could hold, since whoever issues one may keep it and issue more with it.

use std::collections::BTreeSet;

use remit_journal::Time;
use remit_store::access::Token;

/// A revoked token can work on another node for a second more, and clocks differ. In microseconds.
const SLACK: i64 = 2_000_000;

/// Whether `later` could have been issued with `token`. An id says when it was made.
fn could_issue(token: &Token, later: &Token) -> bool {
    let made = |token: &Token| {
        let id = token.id.rsplit('_').next()?.parse::<ulid::Ulid>().ok()?;
        Some(id.timestamp_ms() as i64 * 1000)
    };
    let end = token.revoked_at.map_or(token.expires_at, |at| at.min(token.expires_at));
    later.issuer == token.actor
        && made(token).zip(made(later)).is_none_or(|(start, at)| (start - SLACK..=end.0 + SLACK).contains(&at))
}

fn works(token: &Token) -> bool {
    token.revoked_at.is_none() && token.expires_at > Time::now()
}

/// Those of `all` that are `first`, and those that any number of steps lead to from them.
fn follow(all: &[Token], first: impl Fn(&Token) -> bool, leads: fn(&Token, &Token) -> bool) -> Vec<&Token> {
    let (mut reached, mut rest): (Vec<_>, Vec<_>) = all.iter().partition(|token| first(token));
    let mut next = 0;
    while let Some(&token) = reached.get(next) {
        reached.extend(rest.extract_if(.., |other| leads(token, other)));
        next += 1;
    }
    reached
}

/// Those of `all` that still work, and that `did` issued directly or through others.
pub(super) fn within_reach<'a>(all: &'a [Token], did: &str) -> Vec<&'a Token> {
    follow(all, |token| token.issuer == did, could_issue).into_iter().filter(|token| works(token)).collect()
}

/// Those who have a working token of `did` within their reach.
pub(super) fn keepers<'a>(all: &'a [Token], did: &str) -> BTreeSet<&'a str> {
    let sources = follow(all, |token| token.actor == did && works(token), |token, earlier| could_issue(earlier, token));
    sources.into_iter().map(|token| token.issuer.as_str()).collect()
}
