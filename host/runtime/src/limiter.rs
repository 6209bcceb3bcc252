//! Holds the sum of a guest's memories and tables under its memory budget.

use remit_definition::{Budget, Budgets};
use remit_journal::BudgetKind;
use wasmtime::{Error, ResourceLimiter, Result};

use crate::engine::MAX_TABLE_ELEMENTS;
use crate::halt::Halt;

const TABLE_ELEMENT_BYTES: usize = 8;

/// Growth past the budget ends the run. It never makes `memory.grow` fail, which a guest could
/// observe, and would then behave differently under another operator's limits.
pub(crate) struct Limiter {
    budgets: Budgets,
    used: u64,
}

impl Limiter {
    pub fn new(budgets: Budgets) -> Self {
        Self { budgets, used: 0 }
    }

    pub fn left(&self) -> u64 {
        self.budgets.limit(Budget::Memory) - self.used
    }

    fn grow(&mut self, bytes: usize, within_maximum: bool) -> Result<bool> {
        let used = self.used.saturating_add(bytes as u64);
        if used > self.budgets.limit(Budget::Memory) {
            return Err(Halt::exhausted(Budget::Memory, &self.budgets).reproducible().into());
        }
        if within_maximum {
            self.used = used;
        }
        Ok(within_maximum)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(desired - current, maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            let message = format!("the agent asked for a table of more than {MAX_TABLE_ELEMENTS} elements");
            return Err(Halt::limit(BudgetKind::Memory, "table_elements", message).reproducible().into());
        }
        self.grow((desired - current) * TABLE_ELEMENT_BYTES, maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(Halt::fault(error).into())
    }

    fn table_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(Halt::fault(error).into())
    }
}
