//! What a member does with runs: start, follow, answer and stop them.

mod capability;
mod caps;
mod decide;
mod follow;
mod read;
mod shapes;
mod start;
mod stop;
mod threads;
mod usage;

pub use capability::Preview;
pub use decide::{Answer, OpenRequest};
pub use follow::{Follower, RecordsQuery};
pub use read::RunQuery;
pub(crate) use read::envelope;
pub(crate) use shapes::shown;
pub use shapes::{RunRow, ShownEnvelope};
pub(crate) use start::Extras;
pub use start::NewRun;
pub(crate) use stop::StopCommand;
pub use stop::{Switches, Target};
pub(crate) use threads::CONVERSATION;
pub use threads::{Message, NewMessage, ThreadInfo, WorkLoop};
pub use usage::{Period, UsageRow};
