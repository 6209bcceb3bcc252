//! The system prompt: its layers in order, its duties and tailoring, and its placeholders.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::agent::Manifest;
use crate::diagnostic::Diagnostic;
use crate::names::fold;
use crate::resources::Folder;
use crate::{bounds, markdown, secrets};

/// A long value in many placeholders would otherwise take any amount of the host's memory.
const MAX_FILLED_BYTES: usize = 16 << 20;
const MAX_DUTIES: usize = 1000;
const TAILORING_ENDING: &str = ".tailoring.md";

/// The instance's `[prompts]` settings.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PromptLimits {
    /// The most characters in all of an agent's layers together.
    pub max_chars: usize,
    /// The most placeholders that an agent may declare.
    pub max_placeholders: usize,
}

impl Default for PromptLimits {
    fn default() -> Self {
        Self { max_chars: 200_000, max_placeholders: 32 }
    }
}

impl PromptLimits {
    /// Refuses a prompt that is past either limit.
    pub fn check(&self, manifest: &Manifest) -> Result<(), String> {
        let length = manifest.layers().iter().map(|layer| layer.chars().count()).sum();
        let placeholders = manifest.definition.prompt_policy.placeholders.len();
        for (key, noun, count, limit) in [
            ("max_chars", "characters", length, self.max_chars),
            ("max_placeholders", "placeholders", placeholders, self.max_placeholders),
        ] {
            if count > limit {
                return Err(format!(
                    "the prompt has {count} {noun}, and `{key}` under [prompts] in remit.toml allows {limit}"
                ));
            }
        }
        Ok(())
    }
}

impl Manifest {
    /// Base and role, then the agent's own instructions and their tailoring, then the overlays,
    /// which so have the last word.
    fn layers(&self) -> Vec<String> {
        let definition = &self.definition;
        let pinned = |is_overlay: bool| {
            let layers =
                definition.prompt_policy.layers().filter(move |(key, _)| key.contains("overlay") == is_overlay);
            layers.filter_map(|(_, reference)| self.prompts.get(reference).cloned())
        };
        let own = match definition.instructions.as_str() {
            "" => definition.purpose.mission.clone(),
            instructions => Some(instructions.to_owned()),
        };
        let tailoring = self.tailoring.as_deref().map(|text| match text {
            "" => "## Tailoring\n\nYour tailoring file is empty: proceed generically.".to_owned(),
            text => format!(
                "## Tailoring\n\nThis is your tailoring file. It clarifies or overrides the Workflow.\n\n{text}"
            ),
        });
        pinned(false).chain(own).chain(tailoring).chain(pinned(true)).collect()
    }

    /// The system prompt, with each declared `{{placeholder}}` filled from `context`.
    pub fn system_prompt(&self, context: &Value) -> Result<String, String> {
        self.fill(&self.layers().join("\n\n"), context)
    }

    /// Fills in one pass, so that a value which looks like a placeholder stays as it is.
    pub fn fill(&self, text: &str, context: &Value) -> Result<String, String> {
        let declared = &self.definition.prompt_policy.placeholders;
        let mut pieces = text.split("{{");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once("}}").filter(|(name, _)| declared.iter().any(|known| known == name.trim())) {
                None => filled.extend(["{{", piece]),
                Some((name, rest)) => match &context[name.trim()] {
                    Value::Null => return Err(format!("the prompt needs `{}` in the run's context", name.trim())),
                    Value::String(value) => filled.extend([value, rest]),
                    value => filled.extend([&value.to_string(), rest]),
                },
            }
            if filled.len() > MAX_FILLED_BYTES {
                return Err(format!("with its placeholders filled, the prompt is over {} MiB", MAX_FILLED_BYTES >> 20));
            }
        }
        Ok(filled)
    }

    /// The words of the `## Soul` section.
    pub(crate) fn soul(&self) -> Vec<&str> {
        let text = &self.definition.instructions;
        markdown::section(text, "Soul").map(|range| text[range].split_whitespace().collect()).unwrap_or_default()
    }
}

/// Removes the duties that are disabled, each named by its number or its first words.
pub(crate) fn disable_duties(manifest: &mut Manifest, found: &mut Vec<Diagnostic>) {
    const KEY: &str = "prompt_policy/disabled_duties";
    let definition = &mut manifest.definition;
    if definition.prompt_policy.disabled_duties.is_empty() {
        return;
    }
    let duties = markdown::items(&definition.instructions, "Duties");
    if let Err(error) = bounds::within(duties.len(), MAX_DUTIES, "duties to choose from") {
        return found.push(error.key(KEY));
    }
    let texts = Vec::from_iter(duties.iter().map(|duty| fold(&duty.text.replace(['*', '`'], ""))));
    let mut disabled = BTreeMap::new();
    for name in &definition.prompt_policy.disabled_duties {
        let (number, start) = (name.parse(), fold(name));
        let is_named = |at: &usize| number == Ok(at + 1) || texts[*at].starts_with(&start);
        match Vec::from_iter((0..duties.len()).filter(is_named)).as_slice() {
            [at] => drop(disabled.insert(*at, duties[*at].range.clone())),
            matches => found.push(
                Diagnostic::error(format!("`{name}` names {} of the duties under `## Duties`", matches.len()))
                    .help("give one duty's number, or its first words")
                    .key(KEY),
            ),
        }
    }
    disabled.into_values().rev().for_each(|range| definition.instructions.replace_range(range, ""));
}

/// Pins the tailoring file beside the definition `stem`, or notes that the Workflow demands one.
pub(crate) fn tailor(manifest: &mut Manifest, stem: &str, folder: &mut Folder) -> Result<(), Diagnostic> {
    let text = &manifest.definition.instructions;
    let workflow = markdown::section(text, "Workflow").map_or_default(|range| &text[range]);
    let words = workflow.split(|c: char| c.is_whitespace() || "`'\"“”*(),/".contains(c));
    let demanded =
        words.map(|word| word.trim_end_matches(['.', ':', ';'])).find(|word| word.ends_with(TAILORING_ENDING));
    let named = demanded.filter(|name| !name.contains(['<', '{']) && *name != TAILORING_ENDING);
    let name = named.map_or(format!("{stem}{TAILORING_ENDING}"), str::to_owned);
    manifest.tailoring = folder.read(&name)?.map(|text| text.trim().to_owned());
    manifest.missing_tailoring = (demanded.is_some() && manifest.tailoring.is_none()).then_some(name);
    Ok(())
}

/// Refuses a credential in the definition's `text`, or in any file that goes into its prompt.
pub(crate) fn scan(manifest: &Manifest, text: &str, found: &mut Vec<Diagnostic>) {
    let others = manifest.prompts.iter().map(|(reference, text)| (reference.as_str(), text));
    let others = others.chain(manifest.tailoring.iter().map(|text| ("the tailoring file", text)));
    let others = others.chain(manifest.opening.iter().map(|text| ("the prompt file", text)));
    for (place, text) in [("this file", text)].into_iter().chain(others.map(|(place, text)| (place, text.as_str()))) {
        if let Some((kind, line)) = secrets::find(text) {
            // No position: showing the line would print the secret.
            let error = Diagnostic::error(format!("line {line} of {place} {} {kind}", secrets::FOUND));
            found.push(error.help("revoke it and write a placeholder; the operator gives tools their credentials"));
        }
    }
}
