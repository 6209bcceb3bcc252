//! Where a component tool lies, and what it may read. Running it is the runtime's job.

use std::path::{Path, PathBuf};

use super::config::ToolConfig;

/// A component that is bound as a tool.
#[derive(Debug)]
pub struct ComponentFile {
    /// Its file.
    pub path: PathBuf,
    /// Each path that it may read, with the directory of the host that is there.
    pub mounts: Vec<(String, PathBuf)>,
}

impl ToolConfig {
    /// Its component, where it is one. Paths start from `folder`.
    pub fn component_file(&self, folder: &Path) -> Option<ComponentFile> {
        let mounts = self.mounts.iter().map(|(inside, outside)| (inside.clone(), folder.join(outside)));
        Some(ComponentFile { path: folder.join(self.path.as_ref()?), mounts: mounts.collect() })
    }
}
