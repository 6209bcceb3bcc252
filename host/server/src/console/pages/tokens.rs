//! The project's tokens.

use std::collections::HashMap;

use remit_journal::Time;
use remit_service::access::{IssuedToken, NewToken, Role, TokenInfo};

use super::prelude::*;

const ROLES: [Role; 7] =
    [Role::ReadOnly, Role::Reviewer, Role::Operator, Role::Manager, Role::Admin, Role::Owner, Role::Peer];

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Permission::Tokens, "/tokens", async |visit, cursor: Query<Cursor>| {
            html(Tokens::new(visit, &cursor).await?)
        }),
        change(Permission::Tokens, "/tokens", issue),
        change(Permission::Tokens, "/tokens/{token_id}/revoke", revoke),
    ]
}

#[derive(Deserialize)]
struct Wanted {
    actor: String,
    role: Role,
    days: u16,
}

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens {
    visit: Visit,
    tokens: Page<TokenInfo>,
    /// By DID.
    roles: HashMap<String, Role>,
    issued: Option<IssuedToken>,
    error: Option<String>,
}

impl Tokens {
    async fn new(visit: Visit, cursor: &Cursor) -> Answer<Self> {
        let (tokens, mut roles) = (visit.tokens(&cursor.of(100)).await?, HashMap::new());
        let mut next = Some(Cursor { after: None });
        while let Some(cursor) = next {
            let members = visit.members(&cursor.of(500)).await?;
            roles.extend(members.items.into_iter().map(|member| (member.did, member.role)));
            next = members.next.map(|after| Cursor { after: Some(after) });
        }
        Ok(Self { visit, tokens, roles, issued: None, error: None })
    }

    /// Those that they may give.
    fn offered(&self) -> impl Iterator<Item = Role> {
        ROLES.into_iter().filter(|role| *role <= self.visit.role)
    }

    fn state(&self, token: &TokenInfo) -> &str {
        match token.revoked_at {
            Some(_) => "revoked",
            None if token.expires_at <= Time::now() => "expired",
            None => "live",
        }
    }

    fn may_revoke(&self, token: &TokenInfo) -> bool {
        self.state(token) == "live" && self.roles.get(&token.actor).is_some_and(|role| *role <= self.visit.role)
    }
}

/// Answers with the page itself, so that the secret is in no address and is shown once.
async fn issue(visit: Visit, Form(Wanted { actor, role, days }): Form<Wanted>) -> Answer<Response> {
    let issued = visit.issue_token(NewToken { actor, role, expires_in: Some(u64::from(days) * 86_400) }).await;
    let page = Tokens::new(visit, &Cursor { after: None }).await?;
    match issued {
        Ok(issued) => html(Tokens { issued: Some(issued), ..page }),
        Err(error) => refused(error, |detail| Tokens { error: Some(detail), ..page }),
    }
}

async fn revoke(visit: Visit, Id(token): Id) -> Answer<Redirect> {
    visit.revoke_token(&token).await?;
    Ok(visit.go("/tokens", "revoked"))
}
