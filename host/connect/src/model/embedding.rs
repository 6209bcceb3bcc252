//! Vectors for texts, from a server that speaks OpenAI's embeddings format.

use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::{Bill, Model, Tokens};
use crate::endpoint::{Lost, Request};
use crate::failure::Failure;

/// Small models refuse more than 512 tokens. Full-text search covers the rest of a long text.
const EMBEDDED_BYTES: usize = 1500;
const MAX_DIMENSIONS: usize = 8192;
const MAX_REPLY_BYTES: u64 = 32 << 20;

/// The meaning of a text. Only vectors of the same `model` compare.
#[derive(Debug, Clone)]
pub struct Vector {
    /// The model's name, and the number of dimensions.
    pub model: String,
    /// The numbers, as a JSON list.
    pub json: String,
}

/// How a request for vectors ended.
pub struct Embedded {
    /// One for each text, in order.
    pub vectors: Result<Vec<Vector>, Failure>,
    /// What it is to be charged.
    pub bill: Bill,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// The start of `text`, which is all that its vector stands for.
pub fn embedded_part(text: &str) -> &str {
    &text[..text.floor_char_boundary(EMBEDDED_BYTES)]
}

impl Model {
    /// Makes one attempt at the vectors of `texts`.
    pub async fn embed(&self, texts: &[&str]) -> Embedded {
        let mut body = Value::Object(self.config.options.clone());
        (body["model"], body["input"]) =
            (self.name.as_str().into(), texts.iter().copied().map(embedded_part).collect());
        let request =
            Request::new(Method::POST, self.endpoint.url("embeddings"), Some(body.to_string()), MAX_REPLY_BYTES);
        let (failure, bill) = match self.endpoint.send(&request).await {
            Err(lost @ Lost::NotSent(_)) => (lost.into(), Bill::Refused),
            Err(lost) => (lost.into(), Bill::Unknown),
            Ok(response) if !response.status.is_success() => (response.failure(), Bill::Refused),
            Ok(response) => match self.vectors(&response.body, texts.len()) {
                Some(embedded) => return embedded,
                None => {
                    (Failure::error("invalid_result", "the server's answer holds no usable vectors"), Bill::Unknown)
                }
            },
        };
        Embedded { vectors: Err(failure), bill }
    }

    fn vectors(&self, body: &str, count: usize) -> Option<Embedded> {
        let Reply { mut data, usage } =
            serde_json::from_str(body).ok().filter(|reply: &Reply| reply.data.len() == count)?;
        data.sort_by_key(|item| item.index);
        let vectors = data.into_iter().map(|Item { embedding, .. }| {
            // A vector with no length has no direction, so no distance to it is defined.
            let has_direction = embedding.iter().map(|number| number * number).sum::<f32>().is_normal();
            let model = format!("{}/{}", self.name, embedding.len());
            let json = serde_json::to_string(&embedding).ok()?;
            (has_direction && embedding.len() <= MAX_DIMENSIONS).then_some(Vector { model, json })
        });
        let counted = usage["prompt_tokens"].as_u64().filter(|tokens| *tokens > 0);
        let bill = counted.map_or(Bill::Unknown, |input| Bill::Counted(Tokens { input, ..Tokens::default() }));
        Some(Embedded { vectors: Ok(vectors.collect::<Option<_>>()?), bill })
    }
}
