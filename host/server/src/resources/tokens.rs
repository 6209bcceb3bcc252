//! Tokens.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_service::access::{IssuedToken, Member, NewOwnerToken, NewToken, Page, Paging, Permission, TokenInfo};
use utoipa_axum::routes;

use super::{Created, Id, created};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.both(Permission::Tokens, routes!(list_tokens));
    table.project(Permission::Tokens, routes!(issue_token));
    table.project(Permission::Tokens, routes!(revoke_token));
    table.instance(routes!(replace_token));
}

/// Lists the tokens, oldest first and without their secrets.
#[utoipa::path(get, path = "/tokens", params(Paging), responses((status = OK, body = Page<TokenInfo>)))]
async fn list_tokens(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<TokenInfo>>> {
    Ok(Json(member.tokens(&paging).await?))
}

/// Issues a token, and makes its holder a member if they are not one yet.
#[utoipa::path(post, path = "/tokens", request_body = NewToken, responses((status = CREATED, body = IssuedToken)))]
async fn issue_token(member: Extension<Member>, Json(new): Json<NewToken>) -> Answer<Created<IssuedToken>> {
    Ok(created(member.issue_token(new).await?))
}

/// Revokes a token, by its id.
#[utoipa::path(post, path = "/tokens/{token_id}/revoke", responses((status = OK, body = TokenInfo)))]
async fn revoke_token(member: Extension<Member>, Id(token): Id) -> Answer<Json<TokenInfo>> {
    Ok(Json(member.revoke_token(&token).await?))
}

/// Issues a new token to the instance's owner, and revokes the one before.
#[utoipa::path(post, path = "/tokens", request_body = NewOwnerToken, responses((status = CREATED, body = IssuedToken)))]
async fn replace_token(member: Extension<Member>, Json(new): Json<NewOwnerToken>) -> Answer<Created<IssuedToken>> {
    Ok(created(member.replace_owner_token(new).await?))
}
