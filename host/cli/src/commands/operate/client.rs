//! The API, over HTTP or in this process, so that each command is written once.

use anyhow::{Context, Result, bail, ensure};
use axum::body::{Body, to_bytes};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, Request, Response};
use axum::{Extension, Router};
use remit_journal::Envelope;
use remit_service::access::Access;
pub use remit_service::insight::text::encode;
use remit_service::{Bundle, LOCAL_PROJECT, MAX_EXPORT_BYTES};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::ServiceExt;

use crate::session::{Session, block_on, operator_name};

const TOKEN_VARIABLE: &str = "REMIT_TOKEN";
const MAX_REPLY_BYTES: usize = 256 << 20;

pub struct Client<'a> {
    pub session: &'a Session,
    transport: Transport,
}

enum Transport {
    Http {
        client: reqwest::Client,
        base: String,
        token: String,
    },
    /// The server's own router, called as this machine's operator.
    Local(Router),
}

impl Session {
    /// Runs `work` against the server at `--url`, or else against this machine's own instance.
    pub fn with_client<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        block_on(async {
            if let Some(url) = &self.url {
                return work(&Client { session: self, transport: Transport::http(url)? }).await;
            }
            let instance = self.open(self.config()?, crate::session::TREE_SANDBOXES).await?;
            let access = Access::open(instance.clone()).await?;
            let operator = Extension(access.local_operator(&operator_name()));
            let transport = Transport::Local(remit_server::router(access).layer(operator));
            let answer = work(&Client { session: self, transport }).await;
            instance.close().await;
            answer
        })
    }
}

impl Transport {
    fn http(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--url needs an address such as http://127.0.0.1:7878")?;
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default().trim().to_owned();
        ensure!(!token.is_empty(), "--url needs a token in {TOKEN_VARIABLE}");
        let client = remit_connect::client_for(&url);
        Ok(Self::Http { client: client.build()?, base: url.as_str().trim_end_matches('/').into(), token })
    }
}

impl Client<'_> {
    /// The path of the project that `--project` names, or else of the token's, or else of the command line's own.
    pub async fn project(&self) -> Result<String> {
        match &self.session.project {
            Some(name) => Ok(project_path(name)),
            None if self.session.url.is_none() => Ok(project_path(LOCAL_PROJECT)),
            None => self.get("/v1/me").await?["project"].as_str().map(project_path).context("say which --project"),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, &Value::Null).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.call(Method::POST, path, body).await
    }

    /// A call that answers with a run's envelope. `body` is JSON.
    pub async fn envelope(&self, method: Method, path: String, body: String) -> Result<Envelope> {
        json(self.send(method, &path, "application/json", body.into()).await?).await
    }

    /// Sends `body`, unless it is null.
    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        json(self.send(method, path, "application/json", body).await?).await
    }

    /// The path of a run in the project.
    pub async fn run(&self, name: &str) -> Result<String> {
        Ok(format!("{}/runs/{}", self.project().await?, encode(name)))
    }

    /// A run's `export`, or its `journal`.
    pub async fn bundle(&self, run: &str, which: &str) -> Result<Bundle> {
        let body = self
            .send(Method::GET, &format!("{}/{which}", self.run(run).await?), "application/json", Vec::new())
            .await?
            .into_body();
        Bundle::parse(&to_bytes(body, MAX_EXPORT_BYTES as usize).await.context("cannot read the reply")?)
    }

    /// Every item of a paged list, under those of `filters` that are set.
    pub async fn list(&self, path: &str, filters: &[(&str, Option<&str>)]) -> Result<Vec<Value>> {
        self.list_first(usize::MAX, path, filters).await
    }

    /// The first `count` of those.
    pub async fn list_first(&self, count: usize, path: &str, filters: &[(&str, Option<&str>)]) -> Result<Vec<Value>> {
        let (mut items, mut page) = (Vec::new(), Value::Null);
        loop {
            let query = filters.iter().copied().chain([("after", page["next"].as_str())]);
            let query: Vec<_> = query.filter_map(|(name, value)| Some(format!("{name}={}", encode(value?)))).collect();
            page = self.get(&format!("{path}?{}", query.join("&"))).await?;
            items.append(page["items"].as_array_mut().context("the reply is not a list")?);
            if page["next"].is_null() || items.len() >= count {
                items.truncate(count);
                return Ok(items);
            }
        }
    }

    /// A reply whose body has yet to be read. A problem is an error that gives its detail and code.
    pub async fn send(&self, method: Method, path: &str, media_type: &str, body: Vec<u8>) -> Result<Response<Body>> {
        self.send_with(None, method, path, media_type, body).await
    }

    /// The same, with one more header.
    pub async fn send_with(
        &self,
        header: Option<(&str, &str)>,
        method: Method,
        path: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>> {
        let headers = header.into_iter().chain([(CONTENT_TYPE.as_str(), media_type)]);
        let headers = headers.map(|(name, value)| {
            Ok((name.parse()?, value.parse().with_context(|| format!("`{name}` cannot be sent"))?))
        });
        let headers: HeaderMap = headers.collect::<Result<_>>()?;
        let response = match &self.transport {
            Transport::Http { client, base, token } => {
                let request = client.request(method, format!("{base}{path}")).bearer_auth(token).headers(headers);
                Response::from(request.body(body).send().await.context("cannot reach the server")?).map(Body::new)
            }
            Transport::Local(router) => {
                let mut request = Request::builder().method(method).uri(path).body(Body::from(body))?;
                *request.headers_mut() = headers;
                router.clone().oneshot(request).await?
            }
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value = json(response).await.unwrap_or_default();
        match (problem["detail"].as_str(), problem["code"].as_str()) {
            (Some(detail), Some(code)) => bail!("{detail} ({code})"),
            _ => bail!("the server answered {status}"),
        }
    }
}

pub async fn json<T: DeserializeOwned>(response: Response<Body>) -> Result<T> {
    let body = to_bytes(response.into_body(), MAX_REPLY_BYTES).await.context("cannot read the reply")?;
    serde_json::from_slice(&body).context("the reply is not JSON; is --url a Remit server?")
}

pub fn project_path(name: &str) -> String {
    format!("/v1/projects/{}", encode(name))
}
