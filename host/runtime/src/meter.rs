//! What a run has used, against what it may use.

use std::time::Duration;

use remit_definition::{Budget, Budgets};
use remit_journal::delegation::Share;
use remit_journal::{BudgetKind, Outcome, Time, Usage};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::halt::Halt;

/// All that one run may use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// Its budgets.
    pub budgets: Budgets,
    /// Its dollars, if tokens alone do not bound its spending.
    pub usd: Option<f64>,
}

impl Limits {
    /// These limits, with no more than `most` of `budget`.
    pub fn with_at_most(self, budget: Budget, most: u64) -> Self {
        Self {
            budgets: Budgets::from_fn(|each| self.budgets[each].min(if each == budget { most } else { u64::MAX })),
            ..self
        }
    }

    /// The lower of each of these and `others`.
    pub fn within(self, others: Self) -> Self {
        Self { budgets: Budgets::from_fn(|each| self.budgets[each].min(others.budgets[each])), ..self }
            .with_usd(others.usd)
    }

    /// These limits, with no more than `most` dollars.
    pub fn with_usd(self, most: Option<f64>) -> Self {
        Self { usd: self.usd.into_iter().chain(most).reduce(f64::min), ..self }
    }
}

pub(crate) struct Meter {
    pub budgets: Budgets,
    pub usd_budget: Option<f64>,
    /// The dollars spent, or held for calls under way.
    pub usd: f64,
    used: [u64; Budget::ALL.len()],
    /// What children hold, and the calls and fuel that they have used. A run's own calls are numbered by their count.
    lent: [u64; Budget::ALL.len()],
    /// The fuel that children and components have burnt, which the guest's own sandbox knows nothing of.
    burnt_elsewhere: u64,
    /// The part of `usd` that children hold.
    usd_lent: f64,
    started: Instant,
    started_at: Time,
    /// The time spent on going over what the journal has, which was charged when it was first spent.
    forgiven: Duration,
    pub cancel: CancellationToken,
}

impl Meter {
    pub fn start(Limits { budgets, usd }: Limits, cancel: CancellationToken) -> Self {
        Self {
            budgets,
            usd_budget: usd,
            usd: 0.0,
            forgiven: Duration::ZERO,
            used: Default::default(),
            lent: Default::default(),
            burnt_elsewhere: 0,
            usd_lent: 0.0,
            started: Instant::now(),
            started_at: Time::now(),
            cancel,
        }
    }

    /// The time, which within a run never goes backwards.
    pub fn now(&self) -> Time {
        Time(self.started_at.0 + self.started.elapsed().as_micros() as i64)
    }

    pub fn used(&self, budget: Budget) -> u64 {
        match budget {
            Budget::WallClock => {
                self.used[budget as usize] + (self.started.elapsed() - self.forgiven).as_millis() as u64
            }
            _ => self.used[budget as usize],
        }
    }

    pub fn usage(&self) -> Usage {
        let [tokens, fuel, wall_ms, calls] =
            [Budget::Tokens, Budget::Fuel, Budget::WallClock, Budget::Calls].map(|budget| self.used(budget));
        Usage { tokens, usd: ((self.usd - self.usd_lent).max(0.0) * 1e9).round() / 1e9, fuel, wall_ms, calls }
    }

    /// Counts what earlier processes used. Calls and fuel are counted as the guest repeats them.
    pub fn restore(&mut self, usage: Usage, turns: u64, journal_bytes: u64) {
        self.usd = usage.usd;
        for (budget, used) in [
            (Budget::Tokens, usage.tokens),
            (Budget::WallClock, usage.wall_ms),
            (Budget::Turns, turns),
            (Budget::Journal, journal_bytes),
        ] {
            self.used[budget as usize] = used;
        }
    }

    /// Makes sure that at least `amount` is counted.
    pub fn raise(&mut self, budget: Budget, amount: u64) {
        self.used[budget as usize] = self.used[budget as usize].max(amount);
    }

    /// Charges nothing for the time that this process has spent so far.
    pub fn forgive(&mut self) {
        self.forgiven = self.started.elapsed();
    }

    pub fn left(&self, budget: Budget) -> u64 {
        self.budgets.limit(budget).saturating_sub(self.used(budget)).saturating_sub(self.lent[budget as usize])
    }

    /// Counts `amount`, and halts the run if that takes it past the budget.
    pub fn spend(&mut self, budget: Budget, amount: u64) -> Result<(), Halt> {
        let used = &mut self.used[budget as usize];
        *used = used.saturating_add(amount);
        if used.saturating_add(self.lent[budget as usize]) > self.budgets.limit(budget) {
            Err(self.exhausted(budget))
        } else {
            Ok(())
        }
    }

    /// Counts what a model has cost, and halts the run if it has now spent more than either budget. What is only
    /// `reserved` for other calls, or lent to children, may yet come back.
    pub fn charge(&mut self, tokens: u64, usd: f64, reserved: (u64, f64)) -> Result<(), Halt> {
        let used = &mut self.used[Budget::Tokens as usize];
        (*used, self.usd) = (used.saturating_add(tokens), (self.usd + usd).max(0.0));
        if used.saturating_sub(reserved.0) > self.budgets.limit(Budget::Tokens) {
            Err(self.exhausted(Budget::Tokens))
        } else if self.usd_budget.is_some_and(|budget| self.usd - self.usd_lent - reserved.1 > budget + 1e-9) {
            Err(self.out_of_money())
        } else {
            Ok(())
        }
    }

    pub fn out_of_money(&self) -> Halt {
        let budget = self.usd_budget.unwrap_or_default();
        Halt::limit(BudgetKind::Usd, "usd_budget", format!("the run is out of money (usd_budget is {budget})"))
    }

    /// Holds `share` for a child.
    pub fn lend(&mut self, Share { tokens, usd, calls, fuel }: Share) {
        (self.usd, self.usd_lent) = (self.usd + usd, self.usd_lent + usd);
        for (budget, amount) in [(Budget::Tokens, tokens), (Budget::Calls, calls), (Budget::Fuel, fuel)] {
            self.lent[budget as usize] += amount;
        }
    }

    /// Lets go of what was `held` for a child, and counts what it `used`.
    pub fn settle(&mut self, held: Share, used: Share) {
        for (budget, amount) in [(Budget::Tokens, held.tokens), (Budget::Calls, held.calls), (Budget::Fuel, held.fuel)]
        {
            self.lent[budget as usize] -= amount;
        }
        self.lend(Share { tokens: 0, usd: -held.usd, ..used });
        self.used[Budget::Tokens as usize] += used.tokens;
        self.usd += used.usd;
        self.burnt_elsewhere += used.fuel;
    }

    pub fn set_left(&mut self, budget: Budget, left: u64) {
        self.used[budget as usize] = self.budgets.limit(budget) - left;
    }

    pub fn refund(&mut self, budget: Budget, amount: u64) {
        self.used[budget as usize] -= amount;
    }

    pub fn exhausted(&self, budget: Budget) -> Halt {
        Halt::exhausted(budget, &self.budgets)
    }

    /// Halts a run that has been cancelled, or is out of time or of the fuel that it shares.
    pub fn check(&self) -> Result<(), Halt> {
        if self.cancel.is_cancelled() {
            Err(cancelled())
        } else if self.left(Budget::WallClock) == 0 {
            Err(self.exhausted(Budget::WallClock))
        } else if self.used(Budget::Fuel).saturating_add(self.burnt_elsewhere) > self.budgets.limit(Budget::Fuel) {
            Err(self.exhausted(Budget::Fuel))
        } else {
            Ok(())
        }
    }

    /// Resolves when the run is cancelled or out of time.
    pub async fn stopped(&self) -> Halt {
        tokio::select! {
            () = self.cancel.cancelled() => cancelled(),
            () = tokio::time::sleep(Duration::from_millis(self.left(Budget::WallClock))) => self.exhausted(Budget::WallClock),
        }
    }
}

pub(crate) fn cancelled() -> Halt {
    Halt::new(Outcome::Cancelled, "the run was cancelled")
}
