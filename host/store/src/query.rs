//! Runs one text of a query, with `$N` placeholders, on either database.

use anyhow::Result;
use sqlx::{PgPool, Postgres, Sqlite, SqlitePool};

use crate::open::Store;
use crate::project::Project;
use crate::sqlite;
use crate::transaction::Turns;
pub(crate) use crate::value::Row;
use crate::value::{self, Value};

/// How many each connection keeps prepared.
pub(crate) const CACHED_STATEMENTS: usize = 256;

/// Something of SQLite's, or its like of PostgreSQL's.
#[derive(Debug, Clone)]
pub(crate) enum Dialect<S, P> {
    Sqlite(S),
    Postgres(P),
}

/// Expands `$body` for each database.
macro_rules! on_both {
    ($dialect:expr, $inner:pat => $body:expr) => {
        match $dialect {
            $crate::query::Dialect::Sqlite($inner) => $body,
            $crate::query::Dialect::Postgres($inner) => $body,
        }
    };
}
pub(crate) use on_both;

pub(crate) type Pool = Dialect<SqlitePool, PgPool>;

/// A transaction of the database's own. Dropping it rolls it back.
pub(crate) enum Begun {
    Pooled(Dialect<sqlx::Transaction<'static, Sqlite>, sqlx::Transaction<'static, Postgres>>),
    Direct(sqlite::Direct),
}

impl<S, P> Dialect<S, P> {
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite(_) => sqlite,
            Self::Postgres(_) => postgres,
        }
    }
}

impl Pool {
    pub fn query(&self, sql: &'static str) -> Query<'_> {
        Query { target: Target::Pool(self), sql, values: Vec::new(), turns: None }
    }

    /// Begins a transaction with `statement`.
    pub async fn begin(&self, statement: &'static str) -> Result<Begun> {
        Ok(Begun::Pooled(match self {
            Self::Sqlite(pool) => Dialect::Sqlite(pool.begin_with(statement).await?),
            Self::Postgres(pool) => Dialect::Postgres(pool.begin_with(statement).await?),
        }))
    }
}

impl Begun {
    pub fn query(&mut self, sql: &'static str) -> Query<'_> {
        Query { target: Target::Begun(self), sql, values: Vec::new(), turns: None }
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Pooled(begun) => Ok(on_both!(begun, begun => begun.commit().await)?),
            Self::Direct(begun) => begun.commit(),
        }
    }
}

impl Store {
    /// A query across projects, with nothing bound.
    pub(crate) fn query(&self, sql: &'static str) -> Query<'_> {
        Query { turns: self.pick(Some(&self.turns), None), ..self.pool.query(sql) }
    }

    /// The one for this store's database.
    pub(crate) fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        self.pool.pick(sqlite, postgres)
    }
}

impl Project {
    /// A query with this project's name bound as `$1`.
    pub(crate) fn query(&self, sql: &'static str) -> Query<'_> {
        self.store.query(sql).bind(&self.name)
    }

    /// The one for this store's database.
    pub(crate) fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        self.store.pick(sqlite, postgres)
    }
}

enum Target<'a> {
    Pool(&'a Pool),
    Begun(&'a mut Begun),
}

/// A statement and its values. Each connection prepares it once.
#[must_use]
pub(crate) struct Query<'a> {
    target: Target<'a>,
    sql: &'static str,
    values: Vec<Value>,
    /// Where a write waits for its turn. SQLite's own lock is not fair, and a busy writer would starve it.
    turns: Option<&'a Turns>,
}

/// Expands `$body` with the bound statement and its executor, for each database and each target.
/// A direct transaction has the method `$direct` for the same.
macro_rules! send {
    ($query:expr, $direct:ident, |$statement:ident, $executor:ident| $body:expr) => {{
        let Query { target, sql, values, .. } = $query;
        match target {
            Target::Pool(pool) => on_both!(pool, $executor => {
                let $statement = value::bind(sqlx::query(sql), values);
                $body
            }),
            Target::Begun(Begun::Direct(begun)) => begun.$direct(sql, &values)?,
            Target::Begun(Begun::Pooled(begun)) => on_both!(begun, begun => {
                let ($statement, $executor) = (value::bind(sqlx::query(sql), values), &mut **begun);
                $body
            }),
        }
    }};
}

impl Query<'_> {
    /// Binds the next placeholder.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Every row.
    pub async fn all(self) -> Result<Vec<Row>> {
        Ok(send!(self, all, |statement, executor| {
            statement.fetch_all(executor).await?.into_iter().map(Row::from).collect()
        }))
    }

    /// The first row, if there is one. The statement runs to its end, so what it wrote is not left uncommitted.
    pub async fn one(self) -> Result<Option<Row>> {
        Ok(self.all().await?.into_iter().next())
    }

    /// How many rows it changed.
    pub async fn run(self) -> Result<u64> {
        let _turn = match self.turns {
            Some(turns) => Some(turns.take().await?),
            None => None,
        };
        Ok(send!(self, run, |statement, executor| statement.execute(executor).await?.rows_affected()))
    }

    /// Every row, as `read` reads it.
    pub async fn map<T>(self, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.all().await?.iter().map(read).collect()
    }
}
