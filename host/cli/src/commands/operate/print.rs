//! Shows the API's replies: as they are under `--json`, and otherwise as a table of some of their fields.

use anyhow::Result;
use serde_json::Value;

use super::client::Client;
use crate::terminal::{line, print_json, print_table};

impl Client<'_> {
    pub fn print_one<const N: usize>(&self, item: Value, fields: [&str; N]) -> Result<()> {
        if self.session.json { Ok(print_json(&item)?) } else { self.print_all(&[item], fields) }
    }

    pub fn print_all<const N: usize>(&self, items: &[Value], fields: [&str; N]) -> Result<()> {
        if self.session.json {
            return Ok(print_json(&items)?);
        }
        print_table(fields, items.iter().map(|item| fields.map(|field| cell(field, &item[field]))));
        Ok(())
    }
}

fn cell(field: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(time) if field.rsplit('_').next() == Some("at") => {
            time.parse::<remit_journal::Time>().map_or_else(|_| line(time), |time| format!("{time:.0}"))
        }
        Value::String(text) => line(text),
        Value::Array(items) => items.iter().map(|item| cell(field, item)).collect::<Vec<_>>().join(","),
        other => line(other),
    }
}
