//! Runs. `{run}` is a run's id, the start of one, or `last`.

use axum::extract::{DefaultBodyLimit, Query};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt, stream};
use remit_journal::{Envelope, Outcome};
use remit_service::Bundle;
use remit_service::access::{Member, Page, Paging, Permission, Refusal};
use remit_service::command::ShownRecord;
use remit_service::runs::{NewRun, Preview, RecordsQuery, RunQuery, RunRow, ShownEnvelope, WorkLoop};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use super::{Binary, Id};
use crate::guard::MAX_RUN_BYTES;
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Run, routes!(start_run).layer(DefaultBodyLimit::max(MAX_RUN_BYTES)));
    table.own(Permission::Run, routes!(start_work_loop));
    for route in [
        routes!(list_runs),
        routes!(show_run),
        routes!(list_records),
        routes!(follow_run),
        routes!(read_journal),
        routes!(preview_run),
    ] {
        table.project(Permission::Read, route);
    }
    table.project(Permission::Run, routes!(cancel_run));
    table.project(Permission::Export, routes!(export_run));
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Waiting {
    /// Answers only when the run has ended or waits for a person.
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TaskClass {
    /// The class of the task, on which approvals can depend.
    task: Option<String>,
}

/// One server-sent event.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RecordEvent {
    /// The record's clock.
    id: String,
    /// The record, as JSON.
    data: String,
}

pub(super) type Started = (StatusCode, Json<ShownEnvelope>);

/// 202 while the run is under way.
pub(super) fn started(envelope: Envelope) -> Started {
    let status = if envelope.ending.outcome == Outcome::Running { StatusCode::ACCEPTED } else { StatusCode::OK };
    (status, Json(ShownEnvelope(envelope)))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Refusal> {
    let text = headers.get(name).map(|value| value.to_str()).transpose();
    text.map_err(|_| Refusal::invalid("bad_header", format!("`{name}` is not ASCII text")))
}

/// Starts a run as the caller. It is stored before this answers, and goes on if the caller hangs up.
#[utoipa::path(
    post, path = "/runs", request_body = NewRun,
    params(("Idempotency-Key" = Option<String>, Header, description = "For a day, repeating this gives the first request's run")),
    responses((status = OK, body = ShownEnvelope), (status = ACCEPTED, body = ShownEnvelope))
)]
async fn start_run(member: Extension<Member>, headers: HeaderMap, Json(new): Json<NewRun>) -> Answer<Started> {
    Ok(started(member.start_run(new, header(&headers, "idempotency-key")?).await?))
}

/// Starts a work loop on a goal, in the token's project.
#[utoipa::path(
    post, path = "/work/loop", request_body = WorkLoop,
    params(("Idempotency-Key" = Option<String>, Header, description = "For a day, repeating this gives the first request's run")),
    responses((status = OK, body = ShownEnvelope), (status = ACCEPTED, body = ShownEnvelope))
)]
async fn start_work_loop(member: Extension<Member>, headers: HeaderMap, Json(new): Json<WorkLoop>) -> Answer<Started> {
    Ok(started(member.work_loop(new, header(&headers, "idempotency-key")?).await?))
}

/// Shows what a run of the agent could do for the caller, without starting one.
#[utoipa::path(get, path = "/agents/{agent}/capability", params(TaskClass), responses((status = OK, body = Preview)))]
async fn preview_run(member: Extension<Member>, Id(agent): Id, class: Query<TaskClass>) -> Answer<Json<Preview>> {
    Ok(Json(member.preview(&agent, class.task.as_deref()).await?))
}

/// Lists runs, newest first.
#[utoipa::path(get, path = "/runs", params(RunQuery, Paging), responses((status = OK, body = Page<RunRow>)))]
async fn list_runs(
    member: Extension<Member>,
    Query(query): Query<RunQuery>,
    paging: Query<Paging>,
) -> Answer<Json<Page<RunRow>>> {
    Ok(Json(member.runs(query, &paging).await?))
}

/// Shows how a run stands.
#[utoipa::path(get, path = "/runs/{run}", params(Waiting), responses((status = OK, body = ShownEnvelope)))]
async fn show_run(member: Extension<Member>, Id(run): Id, waiting: Query<Waiting>) -> Answer<Json<ShownEnvelope>> {
    Ok(Json(ShownEnvelope(member.run(&run, waiting.wait).await?)))
}

/// Ends a run as `cancelled`. Another's needs the permission `stop`.
#[utoipa::path(post, path = "/runs/{run}/cancel", responses((status = OK, body = ShownEnvelope), (status = ACCEPTED, body = ShownEnvelope)))]
async fn cancel_run(member: Extension<Member>, Id(run): Id) -> Answer<Started> {
    Ok(started(member.cancel(&run).await?))
}

/// Lists a run's records, in order.
#[utoipa::path(get, path = "/runs/{run}/records", params(RecordsQuery, Paging), responses((status = OK, body = Page<ShownRecord>)))]
async fn list_records(
    member: Extension<Member>,
    Id(run): Id,
    shown: Query<RecordsQuery>,
    paging: Query<Paging>,
) -> Answer<Json<Page<ShownRecord>>> {
    Ok(Json(member.records(&run, &shown, &paging).await?))
}

/// Sends each record as an event once it is durable, until the run ends or waits. An event's id is the record's clock.
#[utoipa::path(
    get, path = "/runs/{run}/events",
    params(RecordsQuery, ("Last-Event-ID" = Option<String>, Header, description = "Goes on after this record")),
    responses((status = OK, body = RecordEvent, content_type = "text/event-stream"))
)]
async fn follow_run(
    member: Extension<Member>,
    Id(run): Id,
    shown: Query<RecordsQuery>,
    headers: HeaderMap,
) -> Answer<Response> {
    let paging = Paging { after: header(&headers, "last-event-id")?.map(String::from), limit: None };
    let pages = stream::try_unfold(member.follow(&run, &shown, &paging).await?, async |mut follower| {
        let records = follower.more().await?;
        anyhow::Ok((!records.is_empty()).then_some((records, follower)))
    });
    let event =
        |shown: ShownRecord| anyhow::Ok(Event::default().id(shown.0.record.clock.to_string()).json_data(&shown)?);
    let events = pages.map_ok(move |records| stream::iter(records).map(event)).try_flatten();
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

pub(crate) fn lines(bundle: Bundle) -> Answer<Response> {
    let mut bytes = Vec::new();
    bundle.write(&mut bytes)?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], bytes).into_response())
}

/// Gives a run's records in the form of an export, without the component, so that a client can check the chain.
#[utoipa::path(get, path = "/runs/{run}/journal", responses((status = OK, body = Binary, content_type = "application/octet-stream")))]
async fn read_journal(member: Extension<Member>, Id(run): Id) -> Answer<Response> {
    lines(member.journal(&run).await?)
}

/// Gives the file that `remit verify` and `remit replay` take.
#[utoipa::path(get, path = "/runs/{run}/export", responses((status = OK, body = Binary, content_type = "application/octet-stream")))]
async fn export_run(member: Extension<Member>, Id(run): Id) -> Answer<Response> {
    lines(member.export(&run).await?)
}
