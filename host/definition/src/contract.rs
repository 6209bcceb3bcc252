//! JSON Schemas, compiled so that checking a value is offline and takes linear time in its text.

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

const MAX_PATTERN_BYTES: usize = 1 << 20;
const FAULTS_SHOWN: usize = 5;

/// A compiled JSON Schema.
#[derive(Debug)]
pub struct Contract(Validator);

impl Contract {
    /// Compiles `schema`, or says what is wrong with it. No `$ref` is fetched.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::options()
            .offline()
            .with_pattern_options(PatternOptions::regex().size_limit(MAX_PATTERN_BYTES))
            .build(schema)
            .map(Self)
            .map_err(|error| format!("not a valid JSON Schema: {}", describe(&error, error.to_string())))
    }

    /// Checks `value`, and says where and how it first falls short.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        let faults = self.0.iter_errors(value).take(FAULTS_SHOWN);
        let faults: Vec<_> = faults.map(|error| describe(&error, error.masked_with("the value").to_string())).collect();
        Err(faults.join("; "))
    }
}

fn describe(error: &jsonschema::ValidationError<'_>, cause: String) -> String {
    match error.instance_path().as_str() {
        "" => cause,
        path => format!("at {path}, {cause}"),
    }
}
