//! Whether an exchange is worth trying again, and after how long.

use std::time::{Duration, SystemTime};

use crate::endpoint::{Lost, Response};

const FIRST_DELAY: Duration = Duration::from_millis(250);
/// A server that asks for a longer wait than this is not tried again.
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// How long to wait before repeating a request that is safe to repeat, after `attempt` earlier
/// retries. `None` where repeating it would not help.
pub(crate) fn delay(exchange: &Result<Response, Lost>, attempt: u32) -> Option<Duration> {
    let response = match exchange {
        Ok(response) if response.status.is_success() => return None,
        Ok(response) => response,
        Err(Lost::TooLarge(_) | Lost::NotText) => return None,
        Err(Lost::NotSent(_) | Lost::NoReply { .. }) => return Some(backoff(attempt)),
    };
    let header = |name: &str| Some(response.headers.get(name)?.to_str().ok()?.trim());
    let is_transient = match header("x-should-retry") {
        Some(verdict @ ("true" | "false")) => verdict == "true",
        _ => matches!(response.status.as_u16(), 408 | 429 | 500 | 502..),
    };
    let seconds = |name: &str, scale: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    let asked = seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date);
    Some(asked.unwrap_or_else(|| backoff(attempt))).filter(|delay| is_transient && *delay <= LONGEST_DELAY)
}

pub(crate) fn backoff(attempt: u32) -> Duration {
    (FIRST_DELAY * 2_u32.pow(attempt)).mul_f64(rand::random_range(0.75..=1.0))
}
