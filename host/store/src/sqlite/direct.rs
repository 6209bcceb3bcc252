//! Transactions on the writer's own connection, made on the caller's thread.
//!
//! Through sqlx, each statement would cross to another thread and back, while every other write waits. And a connection
//! drops the pages that it has cached whenever another one commits.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use rusqlite::types::{FromSql, ToSql, ToSqlOutput};
use rusqlite::{CachedStatement, Connection, ErrorCode};

use crate::transaction::Unavailable;
use crate::value::Value;

/// A transaction, whose every step blocks. Dropping it rolls it back.
pub(crate) struct Direct(Arc<Mutex<Connection>>);

impl Direct {
    /// Call it in a turn that lasts until it ends.
    pub fn begin(connection: Arc<Mutex<Connection>>) -> Result<Self> {
        let begun = Self(connection);
        begun.run("BEGIN IMMEDIATE", &[]).map(|_| begun).map_err(|error| {
            match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                Some(ErrorCode::DatabaseBusy) => Unavailable("another process holds it".into()).into(),
                _ => error,
            }
        })
    }

    pub fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many rows `sql` changed.
    pub fn run(&self, sql: &str, values: &[Value]) -> Result<u64> {
        Ok(bound(&self.connection(), sql, values)?.raw_execute()? as u64)
    }

    /// Every row of `sql`.
    pub fn all(&self, sql: &str, values: &[Value]) -> Result<Vec<crate::value::Row>> {
        let connection = self.connection();
        let mut statement = bound(&connection, sql, values)?;
        let mut names = None::<Arc<[String]>>;
        let rows = statement.raw_query().mapped(|row| {
            let names = names.get_or_insert_with(|| row.as_ref().column_names().map(String::from).collect()).clone();
            let values = (0..names.len()).map(|at| row.get(at)).collect::<Result<_, _>>()?;
            Ok(crate::value::Row::Direct(Row { names, values }))
        });
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn commit(self) -> Result<()> {
        self.run("COMMIT", &[]).map(drop)
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        let connection = self.connection();
        if !connection.is_autocommit() {
            drop(connection.execute_batch("ROLLBACK"));
        }
    }
}

/// To SQLite, `$2` is a name, which it numbers by where it first comes.
fn bound<'a>(connection: &'a Connection, sql: &str, values: &[Value]) -> Result<CachedStatement<'a>> {
    let mut statement = connection.prepare_cached(sql)?;
    for at in 1..=statement.parameter_count() {
        let number: usize = statement.parameter_name(at).unwrap_or_default().trim_start_matches('$').parse()?;
        statement.raw_bind_parameter(at, &values[number - 1])?;
    }
    Ok(statement)
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Integer(number) => number.to_sql(),
            Self::Real(number) => number.to_sql(),
            Self::Flag(flag) => flag.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
        }
    }
}

pub(crate) struct Row {
    names: Arc<[String]>,
    values: Vec<rusqlite::types::Value>,
}

impl Row {
    pub fn get<T: FromSql>(&self, name: &str) -> Result<T> {
        let at = self.names.iter().position(|known| known == name).with_context(|| format!("no column is `{name}`"))?;
        Ok(T::column_result((&self.values[at]).into())?)
    }
}
