//! The console, over HTTP. `browser/` has it in Chromium.

mod deciding;
mod escaping;
mod managing;
mod routes;
mod runs;
mod sessions;
mod visitor;
