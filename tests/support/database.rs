//! A PostgreSQL database for one test, where `REMIT_TEST_POSTGRES` is the admin URL of a server.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use super::block_on;

/// What every test's instance signs with on PostgreSQL.
pub const SHARED_KEY: &str = "5555555555555555555555555555555555555555555555555555555555555555";

/// Dropped with all that is in it.
pub struct Database {
    pub url: String,
    admin: String,
    name: String,
}

pub fn admin_url() -> Option<String> {
    std::env::var("REMIT_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
}

/// Runs `work` on a thread of its own, so that the caller may be inside a runtime.
pub(super) fn aside<T: Send>(work: impl AsyncFnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| block_on(work())).join().unwrap())
}

/// Runs `statements`, and gives the first column of each row that has text there.
fn execute(url: &str, statements: &str) -> sqlx::Result<Vec<String>> {
    aside(async || {
        let mut connection = PgConnection::connect(url).await?;
        let rows = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut connection).await?;
        connection.close().await?;
        Ok(rows.iter().filter_map(|row| row.try_get(0).ok()).collect())
    })
}

fn url_of(admin: &str, name: &str) -> String {
    let (address, parameters) = admin.split_at(admin.find('?').unwrap_or(admin.len()));
    format!("{}/{name}{parameters}", address.rsplit_once('/').expect("the admin URL names a database").0)
}

/// The name of a migrated database to copy. Each build of the tests has its own.
fn template(admin: &str) -> String {
    let built = std::env::current_exe().unwrap().metadata().unwrap().modified().unwrap();
    let name = format!("remit_template_{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(built));
    let exists =
        || !execute(admin, &format!("SELECT 'yes' FROM pg_database WHERE datname = '{name}'")).unwrap().is_empty();
    if !exists() {
        let draft = Database::copy(admin, "template0");
        aside(async || {
            remit_store::Store::connect(&draft.url, SHARED_KEY.parse().unwrap(), None).await.unwrap().close().await
        });
        draft.execute("DELETE FROM signer").unwrap();
        // Another process of this build may get there first.
        let renamed = execute(admin, &format!("ALTER DATABASE {} RENAME TO {name}", draft.name));
        assert!(exists(), "{renamed:?}");
    }
    name
}

impl Database {
    /// A migrated database, if the tests run on PostgreSQL.
    #[allow(unsafe_code, reason = "an instance in this process takes its key from the environment, like any other")]
    pub fn fresh() -> Option<Self> {
        static TEMPLATE: OnceLock<String> = OnceLock::new();
        let admin = admin_url()?;
        let template = TEMPLATE.get_or_init(|| {
            // SAFETY: std locks the environment against other Rust code, and C code reads it only once a store is
            // open or a host is looked up, for which a test first waits here.
            unsafe { std::env::set_var("REMIT_SIGNING_KEY", SHARED_KEY) };
            template(&admin)
        });
        Some(Self::copy(&admin, template))
    }

    /// A copy of `template` on the server at `admin`. PostgreSQL's own `template0` is empty.
    pub fn copy(admin: &str, template: &str) -> Self {
        let name = format!("remit_test_{:x}", rand::random::<u64>());
        execute(admin, &format!("CREATE DATABASE {name} TEMPLATE {template}")).unwrap();
        Self { url: url_of(admin, &name), admin: admin.into(), name }
    }

    pub fn execute(&self, statements: &str) -> sqlx::Result<Vec<String>> {
        execute(&self.url, statements)
    }

    /// Every value of every table, with text and bytes as they are.
    pub fn dump(&self) -> String {
        let selects = "SELECT format(CASE WHEN data_type = 'bytea' THEN 'SELECT encode(%I, ''hex'') FROM %I' \
            ELSE 'SELECT encode(convert_to(%I::TEXT, ''UTF8''), ''hex'') FROM %I' END, column_name, table_name) \
            FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name) \
            WHERE table_schema = current_schema AND table_type = 'BASE TABLE'";
        let values = self.execute(&self.execute(selects).unwrap().join(";")).unwrap();
        String::from_utf8_lossy(&const_hex::decode(values.join("0a")).unwrap()).into_owned()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // Fails where the test has stopped its own server.
        drop(execute(&self.admin, &format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.name)));
    }
}
