//! Where a tool's credentials are read from, which a project may have its own answer to.

use anyhow::{Result, bail, ensure};

use super::config::{Kind, ToolConfig};

impl ToolConfig {
    /// The variables and files that hold its credentials.
    pub fn credentials(&self) -> impl Iterator<Item = &String> {
        let oauth = self.oauth.iter().flat_map(|oauth| oauth.client_id_env.iter().chain([&oauth.client_secret_env]));
        self.api_key_env.iter().chain(oauth).chain(self.secret_env.values())
    }

    /// Reads one credential from `source` instead: the one that `key` names, or else its main one.
    pub fn replace_credential(&mut self, key: Option<&str>, source: &str) -> Result<()> {
        let source = source.to_owned();
        match (key, &mut self.oauth) {
            (None, Some(oauth)) => oauth.client_secret_env = source,
            (Some("client_id"), Some(oauth)) => oauth.client_id_env = Some(source),
            (Some(key), _) if self.secret_env.contains_key(key) => drop(self.secret_env.insert(key.into(), source)),
            (Some(key), _) => bail!("`{key}` is neither the `client_id` of its `oauth`, nor in its `secret_env`"),
            (None, None) if self.command.is_empty() => {
                ensure!(!matches!(self.kind, Kind::Echo | Kind::Component), "this kind of tool takes no credential");
                self.api_key_env = Some(source);
            }
            (None, None) => {
                ensure!(self.secret_env.len() == 1, "say which of its `secret_env` this is, as \"TOOL/VARIABLE\"");
                self.secret_env.values_mut().for_each(|only| only.clone_from(&source));
            }
        }
        Ok(())
    }

    /// The same tool, with no credential to read, and sharing no server with this one.
    pub fn without_key(&self) -> Self {
        let mut bare = self.clone();
        (bare.api_key_env, bare.api_key_header, bare.oauth) = (None, None, None);
        (bare.secret_env, bare.servers) = Default::default();
        bare
    }
}
