//! The budgets of a run: what a definition asks for, under the operator's ceilings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::spec::{Definition, RuntimePolicy};

macro_rules! budgets {
    ($($(#[$doc:meta])* $name:ident = $key:ident, default $default:expr, ceiling $ceiling:expr;)+) => {
        /// Something that a run can use up. Its key is the same in `runtime_policy` and `[limits]`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Budget {
            $($(#[$doc])* $name,)+
        }

        impl Budget {
            /// Every budget.
            pub const ALL: &[Self] = &[$(Self::$name),+];
            const KEYS: &[&str] = &[$(stringify!($key)),+];

            /// What a definition asks for, what it gets by default, and the default ceiling.
            fn terms(self, policy: &RuntimePolicy) -> (Option<u64>, u64, u64) {
                match self {
                    $(Self::$name => (policy.$key, $default, $ceiling),)+
                }
            }
        }
    };
}

budgets! {
    /// Milliseconds from start to outcome.
    WallClock = latency_budget_ms, default 600_000, ceiling 86_400_000;
    /// Wasm instructions, roughly.
    Fuel = fuel_budget, default 10_000_000_000, ceiling 1_000_000_000_000;
    /// MiB of memories and tables.
    Memory = memory_budget_mb, default 256, ceiling 2048;
    /// Host calls.
    Calls = call_budget, default 10_000, ceiling 1_000_000;
    /// Tool calls.
    ToolHops = max_tool_hops, default 1000, ceiling 1_000_000;
    /// KiB in one input, argument or result.
    Payload = payload_budget_kb, default 8192, ceiling 65_536;
    /// MiB of records and payloads.
    Journal = journal_budget_mb, default 256, ceiling 2048;
    /// MiB added to mounts.
    Storage = storage_budget_mb, default 256, ceiling 16_384;
    /// Model tokens.
    Tokens = token_budget, default 1_000_000, ceiling 100_000_000;
    /// Model calls.
    Turns = max_turns, default 50, ceiling 1000;
}

impl Budget {
    /// The key that sets this budget.
    pub fn key(self) -> &'static str {
        Self::KEYS[self as usize]
    }

    /// How many of the things that the host counts are in one unit of the key.
    pub fn unit(self) -> u64 {
        match self {
            Self::Memory | Self::Journal | Self::Storage => 1 << 20,
            Self::Payload => 1 << 10,
            _ => 1,
        }
    }
}

impl<'de> Deserialize<'de> for Budget {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let key = String::deserialize(deserializer)?;
        let budget = Self::ALL.iter().copied().find(|budget| budget.key() == key);
        budget.ok_or_else(|| serde::de::Error::unknown_field(&key, Self::KEYS))
    }
}

/// The operator's `[limits]`.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Ceilings {
    usd_budget: Option<f64>,
    #[serde(flatten)]
    budgets: BTreeMap<Budget, u64>,
}

impl Ceilings {
    /// These ceilings, lowered to `others` and to `usd` dollars.
    pub fn lowered(&self, others: &Self, usd: Option<f64>) -> Self {
        let most = Budgets::from_fn(|_| u64::MAX).capped(self);
        let lowered = others.budgets.iter().map(|(budget, ceiling)| (*budget, most[*budget].min(*ceiling)));
        Self {
            usd_budget: [self.usd_budget, others.usd_budget, usd].into_iter().flatten().reduce(f64::min),
            budgets: self.budgets.clone().into_iter().chain(lowered).collect(),
        }
    }

    /// The dollars that a run of `definition` may spend. Without any, tokens bound the spending.
    pub fn usd(&self, definition: &Definition) -> Option<f64> {
        definition.runtime_policy.usd_budget.into_iter().chain(self.usd_budget).reduce(f64::min)
    }
}

/// A finite amount of every budget, in the units of its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budgets([u64; Budget::ALL.len()]);

impl Budgets {
    /// Takes each amount from `amount`.
    pub fn from_fn(mut amount: impl FnMut(Budget) -> u64) -> Self {
        Self(std::array::from_fn(|index| amount(Budget::ALL[index])))
    }

    /// What `definition` asks for, with defaults for the rest.
    pub(crate) fn requested(definition: &Definition) -> Self {
        Self::from_fn(|budget| {
            let (asked, default, ceiling) = budget.terms(&definition.runtime_policy);
            let timeout = definition.task_surface.task_timeout_ms.filter(|_| budget == Budget::WallClock);
            // Code that calls a model for each of many items is not a conversation that has lost its way.
            let default = if budget == Budget::Turns && definition.code.is_some() { ceiling } else { default };
            asked.into_iter().chain(timeout).min().unwrap_or(default)
        })
    }

    /// These budgets, none above the operator's ceiling for it.
    pub fn capped(&self, ceilings: &Ceilings) -> Self {
        let unset = RuntimePolicy::default();
        Self::from_fn(|budget| {
            self[budget].min(ceilings.budgets.get(&budget).copied().unwrap_or(budget.terms(&unset).2))
        })
    }

    /// The budget in what the host counts: bytes for sizes, otherwise the key's own unit.
    pub fn limit(&self, budget: Budget) -> u64 {
        self[budget].saturating_mul(budget.unit())
    }
}

impl std::ops::Index<Budget> for Budgets {
    type Output = u64;

    fn index(&self, budget: Budget) -> &u64 {
        &self.0[budget as usize]
    }
}

impl Serialize for Budgets {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Budget::KEYS.iter().zip(self.0))
    }
}

impl<'de> Deserialize<'de> for Budgets {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts = BTreeMap::<Budget, u64>::deserialize(deserializer)?;
        Ok(Self::from_fn(|budget| amounts.get(&budget).copied().unwrap_or(budget.terms(&RuntimePolicy::default()).1)))
    }
}
