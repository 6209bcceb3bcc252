//! What the OpenAPI document says of every guarded operation, so that each states only its own part.

use remit_service::access::Permission;
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{
    ComponentsBuilder, Content, Info, ObjectBuilder, OpenApi, OpenApiBuilder, PathItem, Ref, Required, ResponseBuilder,
    Type,
};

use crate::guard::Rule;
use crate::problem::{MEDIA_TYPE, Problem};

const SCHEME: &str = "token";
const FAILURES: [(&str, &str); 11] = [
    ("400", "The request is malformed"),
    ("401", "The token is missing, unknown, revoked or expired"),
    ("403", "The caller lacks the permission, or the project is suspended"),
    ("404", "It does not exist, or belongs to another project"),
    ("409", "It conflicts with what is there"),
    ("413", "The body is too large"),
    ("415", "The body has the wrong media type"),
    ("422", "The request is not valid"),
    ("429", "A limit is reached; see `Retry-After`"),
    ("500", "The instance failed"),
    ("503", "The instance cannot do this now"),
];

/// The document before any operation is added.
pub(crate) fn base() -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = ComponentsBuilder::new().schema_from::<Problem>().security_scheme(SCHEME, bearer);
    let info = Info::new("Remit", env!("CARGO_PKG_VERSION"));
    OpenApiBuilder::new().info(info).components(Some(components.build())).build()
}

/// Adds the permission, the parameters of `path` and the failures to the operations of `item`.
pub(crate) fn complete(path: &str, rule: Rule, item: &mut PathItem) {
    let (permission, prefix) = match rule {
        Rule::Token => ("authenticated", ""),
        Rule::Project(permission) | Rule::Own(permission) => (permission.name(), ""),
        Rule::Instance => (Permission::Instance.name(), "instance_"),
    };
    let PathItem { get, post, put, patch, delete, .. } = item;
    for operation in [get, post, put, patch, delete].into_iter().flatten() {
        operation.operation_id = operation.operation_id.take().map(|id| format!("{prefix}{id}"));
        operation.extensions.get_or_insert_default().insert("x-permission".into(), permission.into());
        operation.security = Some(vec![SecurityRequirement::new(SCHEME, [""; 0])]);
        for name in path.split('/').filter_map(|segment| segment.strip_circumfix('{', '}')) {
            let schema = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1));
            let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
            operation.parameters.get_or_insert_default().push(parameter.schema(Some(schema)).build().into());
        }
        let has_body = operation.request_body.is_some();
        for (status, meaning) in FAILURES.into_iter().filter(|(status, _)| has_body || !["413", "415"].contains(status))
        {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(meaning).content(MEDIA_TYPE, content);
            operation.responses.responses.entry(status.into()).or_insert(response.into());
        }
    }
}
