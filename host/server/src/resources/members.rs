//! A project's members. `{member}` is a person's name, or any member's DID.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_service::access::{Member, MemberInfo, Page, Paging, Permission, Role};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Id;
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Read, routes!(list_members));
    table.project(Permission::Tokens, routes!(set_role));
    table.project(Permission::Instance, routes!(set_tier));
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRole {
    role: Role,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTier {
    /// With none, the member follows the project's tier.
    tier: Option<String>,
}

/// Lists the members, by DID.
#[utoipa::path(get, path = "/members", params(Paging), responses((status = OK, body = Page<MemberInfo>)))]
async fn list_members(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<MemberInfo>>> {
    Ok(Json(member.members(&paging).await?))
}

/// Sets a member's role, for all of their tokens.
#[utoipa::path(put, path = "/members/{member}/role", request_body = NewRole, responses((status = OK, body = MemberInfo)))]
async fn set_role(member: Extension<Member>, Id(who): Id, Json(new): Json<NewRole>) -> Answer<Json<MemberInfo>> {
    Ok(Json(member.set_role(&who, new.role).await?))
}

/// Sets a member's tier.
#[utoipa::path(put, path = "/members/{member}/tier", request_body = NewTier, responses((status = OK, body = MemberInfo)))]
async fn set_tier(member: Extension<Member>, Id(who): Id, Json(new): Json<NewTier>) -> Answer<Json<MemberInfo>> {
    Ok(Json(member.set_tier(&who, new.tier).await?))
}
