//! Remit's tests, in one binary. Each file is a hazard, and each test is named for a promise.

mod admission;
mod authoring;
mod budgets;
mod contracts;
mod corpus;
mod definitions;
mod durability;
mod examples;
mod http_tools;
mod journal;
mod model_budgets;
mod mounts;
mod prompts;
mod review;
mod routing;
mod shell;
mod support;
mod terminal;
mod tickets;
mod web;
mod wire_formats;
mod work_loop;
