//! What is PostgreSQL's own: connecting, the lock that shows that a node lives, and writing commits.

mod insert;
mod owner;
mod scribe;

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_journal::proof::PublicKey;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};

use crate::migrate::migrate;
use crate::query::{CACHED_STATEMENTS, Dialect};
use crate::queue;
use crate::transaction::PATIENCE;
pub(crate) use insert::enter;
pub(crate) use owner::SessionLock;
pub(crate) use scribe::Scribe;

/// The most in the pool. The writer and the session lock have one more each.
pub(crate) const CONNECTIONS: u32 = 10;

/// After this much silence, PostgreSQL ends a session that holds locks.
const SILENCE: &str = "8s";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The pool tests each connection as it comes back, and that holds for this long.
const JUST_TESTED: Duration = Duration::from_millis(5);

/// sqlx would log any other with its value, and go on without it.
const PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
];

/// Reads `url`. No error repeats any of it, because any of it may be a password.
pub(crate) fn options(url: &str) -> Result<PgConnectOptions> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
    ensure!(
        ["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase()),
        "the database URL must start with postgres:// or postgresql://"
    );
    let malformed = "the database URL is malformed; write postgres://USER:PASSWORD@HOST:PORT/NAME, with any / ? # @ or % \
        in the password percent-encoded";
    let path = rest.find(['/', '?', '#']).map_or_default(|start| &rest[start..]);
    ensure!(!path.contains(['@', '#']), malformed);
    let mut parameters = path.split_once('?').into_iter().flat_map(|(_, query)| query.split_terminator('&'));
    ensure!(
        parameters.all(|parameter| parameter.split_once('=').is_some_and(|(name, _)| PARAMETERS.contains(&name))),
        "the database URL has a parameter other than {}",
        PARAMETERS.join(", ")
    );
    let mut options: PgConnectOptions = url.trim().parse().ok().context(malformed)?;
    if !path.contains("sslmode=") && std::env::var_os("PGSSLMODE").is_none() && !is_local(&options) {
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    let lock_timeout = format!("{}s", PATIENCE.as_secs());
    Ok(options
        .application_name("remit")
        .statement_cache_capacity(CACHED_STATEMENTS)
        .disable_statement_logging()
        .options([
            ("idle_in_transaction_session_timeout", SILENCE),
            ("lock_timeout", &lock_timeout),
            // Each statement must see what was committed while it waited for a lock.
            ("default_transaction_isolation", "read committed"),
            ("client_min_messages", "error"),
            ("jit", "off"),
        ]))
}

/// Whether no network lies on the way.
fn is_local(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    let is_socket = options.get_socket().is_some() || host.starts_with('/');
    is_socket
        || host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Names the database for an error.
pub(crate) fn describe(options: &PgConnectOptions) -> String {
    format!(
        "{} on {}:{}",
        options.get_database().unwrap_or(options.get_username()),
        options.get_host(),
        options.get_port()
    )
}

/// Makes commits wait for the disk, where the server's default does not. A stricter setting stays.
async fn insist_on_sync(connection: &mut PgConnection) -> sqlx::Result<()> {
    let query =
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
    sqlx::raw_sql(query).execute(connection).await.map(drop)
}

async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let mut connection = connected.context("the server does not answer")?.map_err(plain)?;
    insist_on_sync(&mut connection).await?;
    Ok(connection)
}

/// sqlx's errors repeat their cause, which would then be shown twice.
fn plain(error: sqlx::Error) -> anyhow::Error {
    match error {
        sqlx::Error::Database(error) => anyhow::anyhow!("{}", error.message()),
        sqlx::Error::Io(error) => error.into(),
        sqlx::Error::Tls(error) => {
            anyhow::anyhow!("{error}; on a network that you trust, add `?sslmode=disable` to the URL")
        }
        error => anyhow::anyhow!("{error}"),
    }
}

/// For a connection that holds locks outside a transaction.
fn watched(options: &PgConnectOptions) -> PgConnectOptions {
    options.clone().options([("idle_session_timeout", SILENCE), ("lock_timeout", "0")])
}

/// Connects as it is needed, and tests each that has lain idle, so that a restart of the server fails no later query.
pub(crate) fn pool(options: &PgConnectOptions, most: u32) -> PgPool {
    let pool = PgPoolOptions::new().max_connections(most).acquire_timeout(PATIENCE).test_before_acquire(false);
    let pool = pool.before_acquire(|connection, known| {
        Box::pin(async move { Ok(known.idle_for < JUST_TESTED || connection.ping().await.is_ok()) })
    });
    pool.after_connect(|connection, _| Box::pin(insist_on_sync(connection))).connect_lazy_with(options.clone())
}

/// Brings the schema up to date, and makes sure that `key` is the one that every node signs with.
pub(crate) async fn prepare(options: &PgConnectOptions, key: PublicKey, replaces: Option<PublicKey>) -> Result<()> {
    let mut connection = connect(&watched(options)).await?;
    migrate(&mut connection, Dialect::Postgres(())).await?;
    let (key, replaces) = (key.to_string(), replaces.map(|key| key.to_string()));
    let in_use = || sqlx::query_scalar::<_, String>("SELECT public_key FROM signer");
    let registered = in_use().fetch_optional(&mut connection).await?;
    // The key is registered last, so a store that has one is complete.
    if registered.is_none() {
        connection.close().await?;
        queue::postgres::install(options).await?;
        connection = connect(&watched(options)).await?;
        let begin = "UPDATE origin SET identity = database_identity() WHERE NOT EXISTS (SELECT FROM runs)";
        sqlx::raw_sql(begin).execute(&mut connection).await?;
    }
    if registered.as_ref() != Some(&key) {
        let register = "INSERT INTO signer VALUES (1, $1) ON CONFLICT (one) DO UPDATE SET public_key = $1 WHERE signer.public_key = $2";
        sqlx::query(register).bind(&key).bind(replaces).execute(&mut connection).await?;
        let in_use = in_use().fetch_one(&mut connection).await?;
        ensure!(
            in_use == key,
            "its log is signed by another key; give every node the same REMIT_SIGNING_KEY, or change the key \
            by also setting REMIT_REPLACES_KEY={in_use}"
        );
    }
    Ok(connection.close().await?)
}
