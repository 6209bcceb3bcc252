//! The shared instance, through its API.

mod approving;
mod bounds;
mod callers;
mod conversing;
mod lifecycle;
mod nodes;
mod operating;
mod portability;
mod projects;
mod publishing;
mod quotas;
mod references;
pub mod routes;
mod running;
pub mod served;
mod telemetry;
mod tiers;
mod tokens;
mod webhooks;
