//! Results in the JUnit XML that CI systems read.

use super::{Standing, Tested};
use crate::terminal::line;

/// Untrusted text as the value of an attribute, or as content.
fn escaped(text: &str) -> String {
    let text = line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn counts(results: &[Tested]) -> String {
    let of = |standing| results.iter().filter(|tested| tested.status == standing).count();
    let (failures, errors, skipped) = (of(Standing::Failed), of(Standing::Error), of(Standing::Skipped));
    let seconds: f64 = results.iter().fold(0.0, |sum, tested| sum + tested.seconds);
    format!(
        r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}""#,
        results.len()
    )
}

pub fn report(results: &[Tested]) -> String {
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"remit\" {}>\n", counts(results));
    for suite in results.chunk_by(|left, right| left.file == right.file) {
        let file = escaped(&suite[0].file);
        xml += &format!("  <testsuite name=\"{file}\" {}>\n", counts(suite));
        for Tested { name, status, message, seconds, .. } in suite {
            let message = escaped(message.as_deref().unwrap_or_default());
            let detail = match status {
                Standing::Passed => String::new(),
                Standing::Failed => format!(r#"<failure message="{message}">{message}</failure>"#),
                Standing::Error => format!(r#"<error message="{message}">{message}</error>"#),
                Standing::Skipped => format!(r#"<skipped message="{message}"/>"#),
            };
            let about = format!(r#"name="{}" classname="{file}" file="{file}" time="{seconds:.3}""#, escaped(name));
            xml += &format!("    <testcase {about}>{detail}</testcase>\n");
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
