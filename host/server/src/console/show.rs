//! How values are written on a page. Templates escape all that these give.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use remit_journal::{Outcome, Time};
use remit_service::access::Refusal;
use remit_service::insight::authority::Reach;
use remit_service::insight::timeline::Tone;
use remit_service::insight::{Run, text};
use serde_json::Value;

use crate::problem::{Answer, Failure};

/// The most of one payload or result that a page has. A call that awaits approval is never cut.
const MOST_BYTES: usize = 64 << 10;

pub(super) fn html(page: impl Template) -> Answer<Response> {
    Ok(Html(page.render()?).into_response())
}

/// A form's own `page` again, with what was wrong, so that what was typed is not lost.
pub(super) fn refused<T: Template>(error: anyhow::Error, page: impl FnOnce(String) -> T) -> Answer<Response> {
    let Some(Refusal { detail, .. }) = Refusal::of(&error) else { return Err(error.into()) };
    Ok((Failure::from(error).into_response().status(), html(page(detail))?).into_response())
}

/// Text in which nothing goes unseen.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% for (plain, hidden) in text::reveal(self.0) %}{{ plain }}
    {%- if let Some(hidden) = hidden %}<mark title="A character that would not be seen">{{ hidden }}</mark>{% endif %}
    {%- endfor %}"#
)]
pub(super) struct Exact<'a>(&'a str);

impl askama::filters::HtmlSafe for Exact<'_> {}

/// Remit's own words as a sentence, with code between their backticks.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for piece in self.0.split('`') %}
    {%- if loop.index % 2 == 0 %}<code>{{ piece }}</code>{% else %}{{ piece }}{% endif %}{% endfor %}"
)]
pub(super) struct Sentence(String);

impl askama::filters::HtmlSafe for Sentence {}

pub(super) trait Text: AsRef<str> {
    fn line(&self) -> String {
        text::line(self.as_ref())
    }

    fn block(&self) -> String {
        text::block(self.as_ref())
    }

    fn exact(&self) -> Exact<'_> {
        Exact(self.as_ref())
    }

    /// For a part of an address.
    fn encoded(&self) -> String {
        remit_service::insight::text::encode(self.as_ref())
    }

    /// The name in a DID. Any but a person's keeps its kind, so that none passes for another.
    fn who(&self) -> String {
        let named = self.as_ref().strip_prefix("did:remit:").map(|named| named.trim_prefix("user:"));
        named.map_or_else(|| self.line(), |named| percent_decode_str(named).decode_utf8_lossy().line())
    }

    /// The end of an id, which is what tells it from those made at the same time.
    fn tail(&self) -> String {
        let id = self.as_ref();
        format!("…{}", &id[id.floor_char_boundary(id.len().saturating_sub(8))..])
    }

    /// A word of the API, as prose has it.
    fn spaced(&self) -> String {
        self.as_ref().replace('_', " ")
    }

    fn sentence(&self) -> Sentence {
        let mut rest = self.as_ref().trim_end_matches('.').chars();
        Sentence(format!("{}{}.", rest.next().unwrap_or_default().to_uppercase(), rest.as_str()).block())
    }

    /// What was typed in a field, if anything. A form sends each line break as CRLF.
    fn given(&self) -> Option<String> {
        Some(self.as_ref().trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())
    }

    /// A payload for reading: a JSON string as its text, and other JSON indented where that changes nothing in it.
    fn readable(&self) -> String {
        let whole = self.as_ref();
        let text = match serde_json::from_str(if whole.len() > MOST_BYTES { "" } else { whole }) {
            Ok(Value::String(text)) => text,
            Ok(value) if serde_json::to_string(&value).is_ok_and(|again| again == whole) => format!("{value:#}"),
            _ if whole.len() <= MOST_BYTES => whole.into(),
            _ => format!("{}… ({} in all)", &whole[..whole.floor_char_boundary(MOST_BYTES)], text::size(whole.len())),
        };
        text.block()
    }
}

impl<T: AsRef<str> + ?Sized> Text for T {}

pub(super) trait When {
    fn written(&self, form: &str) -> String;

    fn moment(&self) -> String {
        self.written("%b %-d, %H:%M:%S")
    }

    fn dated(&self) -> String {
        self.written("%b %-d, %Y, %H:%M UTC")
    }
}

impl When for Time {
    fn written(&self, form: &str) -> String {
        Timestamp::from_microsecond(self.0).map(|at| at.strftime(form).to_string()).unwrap_or_default()
    }
}

pub(super) trait Number {
    fn value(&self) -> f64;

    fn grouped(&self) -> String {
        text::grouped(self.value() as u64)
    }

    fn of(&self, noun: &str) -> String {
        text::count(self.value() as u64, noun)
    }

    /// `9,500`, `12.5k`, `10B`.
    fn brief(&self) -> String {
        let scale = [(1e12, 1e12, "T"), (1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k")];
        let found = scale.into_iter().find(|(least, ..)| self.value() >= *least);
        found.map_or(self.grouped(), |(_, unit, mark)| format!("{}{mark}", (self.value() / unit * 10.0).round() / 10.0))
    }

    fn dollars(&self) -> String {
        // Adding zero drops the sign of an empty sum.
        let written = format!("${:.*}", if self.value() < 0.1 { 4 } else { 2 }, self.value() + 0.0);
        if self.value() < 0.1 { format!("{:0<5}", written.trim_end_matches('0')) } else { written }
    }

    /// Of milliseconds.
    fn took(&self) -> String {
        let scale = [(86_400_000.0, "d"), (3_600_000.0, "h"), (60_000.0, "min"), (1000.0, "s"), (1.0, "ms")];
        let found = scale.into_iter().find(|(unit, _)| self.value() >= *unit);
        found.map_or("<1 ms".into(), |(unit, name)| {
            let tenths = if self.value() < 10.0 * unit { 10.0 } else { 1.0 };
            format!("{} {name}", (self.value() / unit * tenths).round() / tenths)
        })
    }

    /// Its share of `whole`, as a length in a drawing.
    fn share(&self, whole: f64) -> String {
        format!("{:.2}%", if whole > 0.0 { (self.value() / whole).clamp(0.0, 1.0) * 100.0 } else { 0.0 })
    }
}

impl Number for f64 {
    fn value(&self) -> f64 {
        *self
    }
}

impl Number for u64 {
    fn value(&self) -> f64 {
        *self as f64
    }
}

impl Number for usize {
    fn value(&self) -> f64 {
        *self as f64
    }
}

/// What has a colour.
pub(super) trait Coloured {
    /// Its class in the stylesheet.
    fn class(&self) -> &'static str;
}

impl Coloured for Tone {
    fn class(&self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Faint => "faint",
            Self::Strong => "info",
            Self::Good => "good",
            Self::Warning => "warn",
            Self::Bad => "bad",
        }
    }
}

impl Coloured for Outcome {
    fn class(&self) -> &'static str {
        match self {
            Self::Running => "info",
            Self::Waiting => "ask",
            Self::Cancelled => "plain",
            ended => Tone::of(*ended).class(),
        }
    }
}

impl Coloured for Reach {
    fn class(&self) -> &'static str {
        match self {
            Self::Reads => "plain",
            Self::Delegates | Self::Proposes => "info",
            Self::Asks => "ask",
            Self::Changes => "warn",
        }
    }
}

pub(super) trait Standing {
    fn outcome(&self) -> Outcome;
}

impl Standing for Run {
    fn outcome(&self) -> Outcome {
        let unended = if self.is_waiting() { Outcome::Waiting } else { Outcome::Running };
        self.end.as_ref().map_or(unended, |end| end.ending.outcome)
    }
}
