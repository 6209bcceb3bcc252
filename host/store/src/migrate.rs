//! Brings a database's schema up to date.

use anyhow::{Result, bail};
use sqlx::SqlStr;
use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};

use crate::query::Dialect;

/// A migration's name, and its text for SQLite and for PostgreSQL.
macro_rules! migration {
    ($name:literal) => {
        (
            $name,
            include_str!(concat!("../../../migrations/sqlite/", $name, ".sql")),
            include_str!(concat!("../../../migrations/postgres/", $name, ".sql")),
        )
    };
}

const MIGRATIONS: &[(&str, &str, &str)] = &[
    migration!("0001_journal"),
    migration!("0002_threads"),
    migration!("0003_memory"),
    migration!("0004_access"),
    migration!("0005_load"),
    migration!("0006_queue"),
    migration!("0007_trust"),
    migration!("0008_insight"),
    migration!("0009_unended"),
    migration!("0010_quotas"),
    migration!("0011_wiped"),
    migration!("0012_tasks"),
    migration!("0013_heirs"),
    migration!("0014_memory_indexes"),
    migration!("0015_duplicates"),
];

/// Applies what is missing. On PostgreSQL, one process at a time does so, under an advisory lock.
pub(crate) async fn migrate(connection: &mut impl Migrate, dialect: Dialect<(), ()>) -> Result<()> {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, sqlite, postgres))| {
        let sql = dialect.pick(sqlite, postgres);
        let stands_alone = sql.starts_with("-- no-transaction");
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), stands_alone)
    });
    match Migrator::with_migrations(migrations.collect()).run_direct(None, connection, false).await {
        Err(MigrateError::VersionMissing(_)) => bail!("a newer Remit has written to it; upgrade Remit"),
        migrated => Ok(migrated?),
    }
}
