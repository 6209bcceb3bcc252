//! Kill switches, spend, and the config.

use axum::extract::Query;
use axum::http::StatusCode;
use axum::{Extension, Json};
use remit_service::access::{Member, Page, Permission};
use remit_service::runs::{Period, Switches, Target, UsageRow};
use utoipa_axum::routes;

use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Read, routes!(list_switches));
    table.project(Permission::Stop, routes!(turn_switch_on));
    table.project(Permission::Stop, routes!(turn_switch_off));
    table.both(Permission::Read, routes!(usage));
    table.instance(routes!(reload));
}

/// Lists the kill switches that are on.
#[utoipa::path(get, path = "/switches", responses((status = OK, body = Switches)))]
async fn list_switches(member: Extension<Member>) -> Answer<Json<Switches>> {
    Ok(Json(member.switches().await?))
}

/// Stops an agent or a group, on every node.
#[utoipa::path(post, path = "/switches/on", request_body = Target, responses((status = OK, body = Switches)))]
async fn turn_switch_on(member: Extension<Member>, Json(target): Json<Target>) -> Answer<Json<Switches>> {
    Ok(Json(member.switch(target, true).await?))
}

/// Lets it run again.
#[utoipa::path(post, path = "/switches/off", request_body = Target, responses((status = OK, body = Switches)))]
async fn turn_switch_off(member: Extension<Member>, Json(target): Json<Target>) -> Answer<Json<Switches>> {
    Ok(Json(member.switch(target, false).await?))
}

/// Gives the runs, tokens and dollars of each agent in each month.
#[utoipa::path(get, path = "/usage", params(Period), responses((status = OK, body = Page<UsageRow>)))]
async fn usage(member: Extension<Member>, Query(period): Query<Period>) -> Answer<Json<Page<UsageRow>>> {
    Ok(Json(Page { items: member.usage(period).await?, next: None }))
}

/// Has the node that answers read its config and policies again. Where they are wrong, it keeps the ones that it has.
#[utoipa::path(post, path = "/reload", responses((status = NO_CONTENT, description = "Done")))]
async fn reload(member: Extension<Member>) -> Answer<StatusCode> {
    Ok(member.reload().await.map(|()| StatusCode::NO_CONTENT)?)
}
