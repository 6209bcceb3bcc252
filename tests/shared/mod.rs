//! The shared instance, through its API.

mod operating;
mod projects;
mod publishing;
mod references;
mod routes;
mod served;
mod tokens;
