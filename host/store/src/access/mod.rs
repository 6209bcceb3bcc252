//! Projects, their members and their tokens.

mod members;
mod sessions;
mod settings;
mod tokens;

pub use members::Seat;
pub use settings::Settings;
pub use tokens::Token;
