//! Paged lists.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Refusal;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 500;

/// Which page of a list is wanted.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to give.
    #[param(minimum = 1, maximum = 500, default = 100)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

/// Some of a list.
#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// What to send as `after` for the next page. Null on the last.
    pub next: Option<String>,
}

impl Paging {
    /// Where the page starts, which is empty for the first.
    pub(crate) fn after(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }

    /// The first clock of a page of records.
    pub(crate) fn clock(&self) -> Result<u64> {
        let bad = |_| Refusal::invalid("bad_cursor", "`after` is not the `next` of an earlier page");
        Ok(if self.after().is_empty() { 0 } else { u64::from(self.after().parse::<u32>().map_err(bad)?) + 1 })
    }

    /// How many items to fetch: one more than is wanted, which shows whether there is a next page.
    pub(crate) fn fetch(&self) -> Result<u32> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        ensure!(
            (1..=MAX_LIMIT).contains(&limit),
            Refusal::invalid("bad_limit", format!("`limit` is from 1 to {MAX_LIMIT}"))
        );
        Ok(limit + 1)
    }

    /// The page of what was `fetched`, where `cursor` gives what the list is ordered by.
    pub(crate) fn page<F, T>(&self, fetched: Vec<F>, cursor: fn(&T) -> String) -> Result<Page<T>>
    where
        F: TryInto<T, Error: Into<anyhow::Error>>,
    {
        let mut fetched = fetched.into_iter().map(|item| item.try_into().map_err(Into::into));
        let items = fetched.by_ref().take(self.fetch()? as usize - 1).collect::<Result<Vec<T>>>()?;
        Ok(Page { next: fetched.next().and(items.last()).map(cursor), items })
    }
}
