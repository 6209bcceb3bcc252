//! Sign-ins to the console. A session stands for a token, so that no browser has to keep one.

use anyhow::{Result, ensure};
use remit_journal::{Digest, Time};

use super::member::is_kind;
use super::principal::unauthenticated;
use super::{Access, Permission, Principal, Refusal};

/// How long a session lasts, unless its token stops working first.
pub const SESSION_SECONDS: i64 = 12 * 3600;

impl Access {
    /// The secret of a new session for the holder of `token`, who must be a person that may read.
    pub async fn sign_in(&self, token: &str) -> Result<String> {
        let home = self.authenticate(token).await?.home;
        ensure!(!is_kind(&home.did, "agent"), Refusal::forbidden("permission_denied", "an agent cannot sign in"));
        home.require(Permission::Read)?;
        let secret = const_hex::encode(rand::random::<[u8; 32]>());
        let [hash, token] = [&*secret, token.trim()].map(|secret| Digest::of(secret.as_bytes()));
        home.project.add_session(hash, token, Time(Time::now().0 + SESSION_SECONDS * 1_000_000)).await?;
        Ok(secret)
    }

    /// Whose the session with `secret` is.
    pub async fn session(&self, secret: &str) -> Result<Principal> {
        let token = self.instance().store().session_token(Digest::of(secret.as_bytes())).await?;
        self.holder_of(token.ok_or_else(unauthenticated)?).await
    }

    /// Ends the session with `secret`, on every node.
    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        self.instance().store().end_session(Digest::of(secret.as_bytes())).await
    }
}
