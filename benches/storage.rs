//! Durable effects, against SQLite alone storing the very same rows in as many transactions.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, QueryBuilder, Row as _, SqliteConnection, TypeInfo, ValueRef};

use crate::measure::{Row, Target, Unit, medians, timed};
use crate::workload::{SANDBOXES, Workload};

const RUNS_EACH: u32 = 40;
const SCHEMA: &str = include_str!("../migrations/sqlite/0001_journal.sql");

enum Cell {
    Integer(Option<i64>),
    Real(f64),
    Text(Arc<str>),
    Blob(Arc<[u8]>),
}

pub fn effects(workload: &Workload) -> Result<Row> {
    let mut batch = 0;
    let times = tokio::runtime::Runtime::new()?.block_on(medians(5, async || {
        let echo = Arc::new(workload.admit(workload.package()?).await?);
        let remit = timed(echo.load(RUNS_EACH)).await?;
        let stats = echo.instance.store().stats();
        echo.instance.store().close().await;
        batch = stats.records / stats.transactions;
        Ok([
            remit,
            copy(&echo.data.join("remit.db"), &workload.fresh_dir()?.join("bare.db"), stats.transactions as usize)
                .await?,
        ])
    }))?;
    let [remit, other] = times.map(|seconds| seconds / f64::from(SANDBOXES * RUNS_EACH));
    Ok(Row {
        unit: Unit::Seconds,
        remit,
        other,
        other_name: format!("bare SQLite, {batch} records a commit"),
        target: Target::AtMostTimes(2.0),
    })
}

pub async fn open(path: &Path) -> Result<SqliteConnection> {
    let options = SqliteConnectOptions::new().filename(path).create_if_missing(true).statement_cache_capacity(256);
    let options = options.page_size(8192).pragma("temp_store", "MEMORY").pragma("wal_autocheckpoint", "4000");
    Ok(options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full).connect().await?)
}

/// The seconds that inserting the rows of `from` into a new database takes.
async fn copy(from: &Path, to: &Path, transactions: usize) -> Result<f64> {
    let (mut from, mut to, mut tables) = (open(from).await?, open(to).await?, Vec::new());
    for table in ["runs", "records", "outcomes", "log"] {
        let rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch_all(&mut from).await?;
        tables.push((table, rows.iter().map(cells).collect::<Result<Vec<_>>>()?));
    }
    sqlx::raw_sql(SCHEMA).execute(&mut to).await?;
    // Keeping track of unended runs is Remit's cost, not SQLite's.
    sqlx::raw_sql("DROP TRIGGER runs_begin; DROP TRIGGER runs_end").execute(&mut to).await?;
    timed(async {
        for index in 0..transactions {
            let mut transaction = to.begin().await?;
            for (table, rows) in &tables {
                let share = &rows[rows.len() * index / transactions..rows.len() * (index + 1) / transactions];
                for chunk in share.chunks(64) {
                    insert(&mut transaction, table, chunk).await?;
                }
            }
            transaction.commit().await?;
        }
        Ok(())
    })
    .await
}

async fn insert(connection: &mut SqliteConnection, table: &str, rows: &[Vec<Cell>]) -> Result<()> {
    let mut query = QueryBuilder::new(format!("INSERT INTO {table} "));
    query.push_values(rows, |mut values, row| {
        for cell in row {
            match cell {
                Cell::Integer(number) => values.push_bind(*number),
                Cell::Real(number) => values.push_bind(*number),
                Cell::Text(text) => values.push_bind(text.clone()),
                Cell::Blob(bytes) => values.push_bind(bytes.clone()),
            };
        }
    });
    Ok(query.build().execute(connection).await.map(drop)?)
}

fn cells(row: &SqliteRow) -> Result<Vec<Cell>> {
    let cell = |column: usize| {
        let value = row.try_get_raw(column)?;
        Ok(match value.type_info().name() {
            _ if value.is_null() => Cell::Integer(None),
            "INTEGER" => Cell::Integer(row.try_get(column)?),
            "REAL" => Cell::Real(row.try_get(column)?),
            "TEXT" => Cell::Text(row.try_get(column)?),
            _ => Cell::Blob(row.try_get(column)?),
        })
    };
    (0..row.len()).map(cell).collect()
}
