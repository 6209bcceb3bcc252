//! Turns a core module and an agent into one component file, and reads such files back.
//!
//! No engine here, and nothing is run: [`Package::read`] is safe on a stranger's file.

mod encode;
mod generated;
mod join;
mod outline;
mod package;
mod rust_project;
mod script;
mod shape;

pub use encode::{Built, adopt, embed, encode};
pub use generated::{GENERATED_DIR, WORLD_FILE, world_file};
pub use join::join;
pub use package::{MAX_COMPONENT_BYTES, Package, Refusal};
pub use rust_project::rust_project_files;
pub use script::{javascript_project_files, python_module, python_project_files};
