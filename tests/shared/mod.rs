//! The shared instance, through its API.

mod approving;
mod bounds;
mod conversing;
mod lifecycle;
mod nodes;
mod operating;
mod projects;
mod publishing;
mod references;
mod routes;
mod running;
mod served;
mod tiers;
mod tokens;
