//! A tier's daily caps. A run reserves the most that it can use, so no number of runs or nodes can pass one.

use std::time::Duration;

use anyhow::{Result, bail};
use remit_connect::Price;
use remit_definition::Budget;
use remit_journal::{Digest, Time};
use remit_store::Transaction;
use remit_store::load::Amount;

use super::start::Ready;
use crate::access::{Member, Refusal, RefusalKind};
use crate::tiers::Daily;

/// When to come back for what other runs have only reserved.
const SOON: Duration = Duration::from_secs(5);

enum Entered {
    /// The key is taken: the digest of that request, and its run.
    Repeated((Digest, String)),
    Refused(Refusal),
    /// With what is reserved for it, where there are caps.
    Granted(Option<Amount>),
}

impl Member {
    /// Claims an idempotency key and reserves against the caps, together or not at all.
    /// Where the key is taken, gives the digest of that request and its run.
    pub(super) async fn account(
        &self,
        ready: &mut Ready,
        claim: Option<(Digest, Digest)>,
    ) -> Result<Option<(Digest, String)>> {
        let caps = self.instance().config().tier(&self.tier)?.daily;
        if claim.is_none() && caps == Daily::default() {
            return Ok(None);
        }
        let Ready { agent, task, .. } = ready;
        let (limits, spends) = (agent.limits(), agent.spends());
        let most =
            Amount { runs: 1, tokens: limits.budgets[Budget::Tokens], usd: agent.most_usd().unwrap_or_default() };
        let wanted = if spends { most } else { Amount { runs: 1, ..Amount::default() } };
        let (member, run) = (self.clone(), task.id.clone());
        let entered = self.project.share(move |transaction| {
            Box::pin(async move { member.enter(transaction, &run, claim, caps, wanted).await })
        });
        match Box::pin(entered).await? {
            Entered::Repeated(earlier) => Ok(Some(earlier)),
            Entered::Refused(refusal) => Err(refusal.into()),
            Entered::Granted(granted) => {
                task.limits = granted.filter(|_| spends).map(|granted| {
                    limits.with_at_most(Budget::Tokens, granted.tokens).with_usd(caps.usd.map(|_| granted.usd))
                });
                Ok(None)
            }
        }
    }

    async fn enter(
        &self,
        transaction: &mut Transaction,
        run: &str,
        claim: Option<(Digest, Digest)>,
        caps: Daily,
        wanted: Amount,
    ) -> Result<Entered> {
        if let Some((key, _)) = claim
            && let Some(earlier) = transaction.claimed(key).await?
        {
            return Ok(Entered::Repeated(earlier));
        }
        let mut granted = None;
        if caps != Daily::default() {
            match self.grant(transaction.daily_use(&self.tier).await?, caps, wanted) {
                Ok(amount) => transaction.reserve(run, &self.tier, *granted.insert(amount)).await?,
                Err(refusal) => return Ok(Entered::Refused(refusal)),
            }
        }
        if let Some((key, request)) = claim {
            transaction.claim_key(key, request, run).await?;
        }
        Ok(Entered::Granted(granted))
    }

    /// `wanted`, or all that is left of the day where no other run holds any of it.
    fn grant(&self, [used, reserved]: [Amount; 2], caps: Daily, wanted: Amount) -> Result<Amount, Refusal> {
        let tomorrow = Duration::from_micros((Time::DAY - Time::now().0 % Time::DAY) as u64);
        let grant = |what: &str, cap: Option<f64>, of: fn(Amount) -> f64| {
            let (Some(cap), wanted) = (cap, of(wanted)) else { return Ok(of(wanted)) };
            let (left, held) = (cap - of(used), of(reserved));
            let (retry_after, how) = match () {
                () if wanted == 0.0 || wanted <= left - held => return Ok(wanted),
                () if left <= 0.0 || what == "runs" => (tomorrow, "is reached"),
                () if held > 0.0 => (SOON, "is held by runs that are under way"),
                () => return Ok(left),
            };
            let detail = format!("the daily cap of the tier `{}`, {cap} {what}, {how}", self.tier);
            Err(Refusal::new(RefusalKind::Busy { retry_after }, "daily_cap", detail))
        };
        Ok(Amount {
            runs: grant("runs", caps.runs.map(|cap| cap as f64), |amount| amount.runs as f64)? as u64,
            tokens: grant("tokens", caps.tokens.map(|cap| cap as f64), |amount| amount.tokens as f64)? as u64,
            usd: grant("dollars", caps.usd, |amount| amount.usd)?,
        })
    }

    /// Refuses a command's own use of up to `tokens` that the day has no room for.
    pub(crate) async fn require_tokens(&self, tokens: u64, price: Option<Price>) -> Result<()> {
        let caps = if self.is_local() { Daily::default() } else { self.instance().config().tier(&self.tier)?.daily };
        if caps != Daily::default() {
            let wanted = Amount { runs: 0, tokens, usd: price.map_or(0.0, |price| price.most(tokens, 0)) };
            let granted = self.grant(self.project.begin().await?.daily_use(&self.tier).await?, caps, wanted)?;
            if granted.tokens < wanted.tokens || granted.usd < wanted.usd {
                bail!(Refusal::conflict("daily_cap", "this may need more than is left of the tier's daily cap"));
            }
        }
        Ok(())
    }
}
