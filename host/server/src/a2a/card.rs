//! An endpoint's agent card. It says what a peer needs to send a task, and nothing of the agent's tools or prompts.

use a2a::{
    AgentCapabilities, AgentCard, AgentExtension, AgentInterface, AgentSkill, HttpAuthSecurityScheme, SecurityScheme,
    TRANSPORT_PROTOCOL_JSONRPC,
};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use remit_definition::Agent;
use remit_definition::spec::A2aProfile;
use remit_journal::Digest;
use remit_service::access::Access;
use remit_service::edge::Address;
use serde_json::{Value, json};

use super::Door;
use super::message::{JSON, TEXT};
use crate::guard::bearer;
use crate::problem::Answer;

pub(super) const PATH: &str = "/.well-known/agent-card.json";
const SCHEME: &str = "bearer";
/// The extension whose parameters state the profile's terms.
const TERMS: &str = "urn:remit:a2a-profile:1";

pub(super) async fn show(State(access): State<Access>, Path(address): Path<Address>, parts: Parts) -> Answer<Response> {
    let describe = |agent: &Agent, profile: &A2aProfile| card(agent, profile, url(&parts));
    let card = match access.public_card(&address, describe).await? {
        Some(card) => card,
        None => {
            let endpoint = Door { access, address, token: bearer(&parts).into() }.enter().await?;
            describe(endpoint.agent(), endpoint.profile())
        }
    };
    let json = serde_json::to_string(&card)?;
    let tag = format!("\"{}\"", Digest::of(json.as_bytes()).hex());
    // No shared cache may keep it, since its address is what this request's headers say.
    let headers = [(CONTENT_TYPE, JSON), (CACHE_CONTROL, "private, max-age=60"), (ETAG, &tag)];
    Ok(match parts.headers.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, json).into_response(),
    })
}

/// The endpoint's address, as the caller reached it through any proxy.
fn url(parts: &Parts) -> String {
    let header = |name| parts.headers.get(name)?.to_str().ok()?.split(',').next().map(str::trim);
    let is_secure = header("x-forwarded-proto").is_some_and(|scheme| scheme.eq_ignore_ascii_case("https"));
    let host = header("x-forwarded-host").or(header("host")).unwrap_or("localhost");
    let prefix = header("x-forwarded-prefix").unwrap_or_default().trim_end_matches('/');
    format!("{}://{host}{prefix}{}", if is_secure { "https" } else { "http" }, parts.uri.path().trim_end_matches(PATH))
}

fn card(agent: &Agent, profile: &A2aProfile, url: String) -> AgentCard {
    let definition = agent.definition();
    let name = definition.name.clone().unwrap_or_else(|| agent.id().into());
    let description = definition.purpose.mission.clone().unwrap_or_else(|| name.clone());
    let skill = |id: &String| AgentSkill {
        id: id.clone(),
        name: id.clone(),
        description: description.clone(),
        tags: if definition.capability_tags.is_empty() { vec![id.clone()] } else { definition.capability_tags.clone() },
        examples: None,
        input_modes: None,
        output_modes: None,
        security_requirements: None,
    };
    let only = profile.accepted_task_types.is_empty().then_some(&definition.agent_id);
    let bearer = HttpAuthSecurityScheme { scheme: "Bearer".into(), description: None, bearer_format: None };
    AgentCard {
        skills: profile.accepted_task_types.iter().chain(only).map(skill).collect(),
        name,
        description,
        version: definition.version().into(),
        supported_interfaces: vec![AgentInterface::new(url, TRANSPORT_PROTOCOL_JSONRPC)],
        capabilities: AgentCapabilities {
            streaming: Some(true),
            push_notifications: Some(false),
            extensions: Some(vec![terms(agent, profile)]),
            extended_agent_card: Some(false),
        },
        default_input_modes: vec![TEXT.into(), JSON.into()],
        default_output_modes: vec![TEXT.into(), JSON.into()],
        security_schemes: Some([(SCHEME.into(), SecurityScheme::HttpAuth(bearer))].into()),
        security_requirements: Some(vec![[(SCHEME.into(), Vec::new())].into()]),
        provider: None,
        documentation_url: None,
        icon_url: None,
        signatures: None,
    }
}

fn terms(agent: &Agent, profile: &A2aProfile) -> AgentExtension {
    let (contracts, per_class) =
        (&agent.definition().contracts, &agent.definition().task_surface.input_schema_per_class);
    let schema = |field: Option<&Value>| json!(field.and_then(|field| agent.manifest().schema(field)));
    let of_types = profile
        .accepted_task_types
        .iter()
        .filter_map(|class| Some((class.clone(), schema(Some(per_class.get(class)?)))));
    let required = [
        ("taskType", profile.accepted_task_types.len() > 1),
        ("contractVersion", !profile.contract_versions.is_empty()),
        ("correlationId", profile.require_correlation_id),
        ("lineage", profile.require_lineage),
    ];
    let params = [
        (
            "requiredMetadata",
            required.into_iter().filter(|(_, is_required)| *is_required).map(|(key, _)| key).collect(),
        ),
        ("contractVersions", json!(profile.contract_versions)),
        ("inputSchema", schema(contracts.accepted_inputs_schema.as_ref())),
        ("inputSchemaPerTaskType", Value::Object(of_types.collect())),
        ("contextSchema", schema(contracts.context_requirements_schema.as_ref())),
    ];
    AgentExtension {
        uri: TERMS.into(),
        description: Some("What a message and its metadata must hold".into()),
        required: Some(false),
        params: Some(
            params.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect(),
        ),
    }
}
