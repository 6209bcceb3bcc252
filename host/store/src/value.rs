//! Values on their way into a query and out of a row, alike on both databases.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use remit_journal::{Digest, Time};
use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{Database, Encode, Postgres, Row as _, Sqlite, Type};

use crate::query::{Dialect, on_both};
use crate::sqlite;

/// A bound value. PostgreSQL needs the type of a null, too.
pub(crate) enum Value {
    Text(Option<String>),
    Integer(Option<i64>),
    Real(Option<f64>),
    Flag(Option<bool>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! bindable {
    ($($variant:ident($($type:ty),+) = $convert:expr;)+) => {$($(
        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }

        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
    )+)+};
}

bindable! {
    Text(&str, &String, String) = String::from;
    Text(Arc<str>, &Arc<str>) = |text| text.to_string();
    Integer(i64, u32) = i64::from;
    Integer(Time) = |time| time.0;
    Real(f64) = f64::from;
    Flag(bool) = bool::from;
    Bytes(&[u8], Vec<u8>) = Vec::from;
    Bytes(Digest) = |digest| digest.0.into();
}

/// `text` as PostgreSQL can hold it, which is without NUL. The order of texts is kept.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte <= 1) {
        text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").into()
    } else {
        text.into()
    }
}

fn unescape(text: String) -> String {
    if text.contains('\x01') { text.replace("\x01\x01", "\0").replace("\x01\x02", "\x01") } else { text }
}

/// How a database holds text.
pub(crate) trait Spelling: Database {
    fn spell(text: String) -> String;
}

impl Spelling for Sqlite {
    fn spell(text: String) -> String {
        text
    }
}

impl Spelling for Postgres {
    fn spell(text: String) -> String {
        escape(&text).into()
    }
}

pub(crate) fn bind<'q, D: Spelling>(query: Query<'q, D, D::Arguments>, values: Vec<Value>) -> Query<'q, D, D::Arguments>
where
    Option<String>: Encode<'q, D> + Type<D>,
    Option<i64>: Encode<'q, D> + Type<D>,
    Option<f64>: Encode<'q, D> + Type<D>,
    Option<bool>: Encode<'q, D> + Type<D>,
    Option<Vec<u8>>: Encode<'q, D> + Type<D>,
{
    values.into_iter().fold(query, |query, value| match value {
        Value::Text(text) => query.bind(text.map(D::spell)),
        Value::Integer(number) => query.bind(number),
        Value::Real(number) => query.bind(number),
        Value::Flag(flag) => query.bind(flag),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}

/// A row of either database.
pub(crate) enum Row {
    Pooled(Dialect<SqliteRow, PgRow>),
    Direct(sqlite::Row),
}

impl From<SqliteRow> for Row {
    fn from(row: SqliteRow) -> Self {
        Self::Pooled(Dialect::Sqlite(row))
    }
}

impl From<PgRow> for Row {
    fn from(row: PgRow) -> Self {
        Self::Pooled(Dialect::Postgres(row))
    }
}

impl Row {
    /// The value in the column called `name`. PostgreSQL's `NUMERIC`, as from `sum`, needs a `CAST`.
    pub fn get<T: Column>(&self, name: &str) -> Result<T> {
        T::read(self, name)?.with_context(|| format!("the store holds no value for `{name}`"))
    }
}

/// What a column can be read as.
pub(crate) trait Column: Sized {
    /// `None` for a null.
    fn read(row: &Row, name: &str) -> Result<Option<Self>>;
}

impl<T: Column> Column for Option<T> {
    fn read(row: &Row, name: &str) -> Result<Option<Self>> {
        T::read(row, name).map(Some)
    }
}

macro_rules! readable {
    ($($type:ty = |$row:ident, $name:ident| $read:expr;)+) => {$(
        impl Column for $type {
            fn read($row: &Row, $name: &str) -> Result<Option<Self>> {
                Ok($read)
            }
        }
    )+};
}

/// The same for the types that databases have, given how to read each from a pool's row.
macro_rules! stored {
    ($($type:ty = |$row:ident, $name:ident| $read:expr;)+) => {
        readable! {$(
            $type = |row, $name| match row {
                Row::Pooled($row) => $read,
                Row::Direct(row) => row.get($name)?,
            };
        )+}
    };
}

stored! {
    bool = |row, name| on_both!(row, row => row.try_get(name)?);
    Vec<u8> = |row, name| on_both!(row, row => row.try_get(name)?);
    String = |row, name| match row {
        Dialect::Sqlite(row) => row.try_get(name)?,
        Dialect::Postgres(row) => row.try_get::<Option<String>, _>(name)?.map(unescape),
    };
    // The databases differ in the width that they give a computed number.
    i64 = |row, name| on_both!(row, row => {
        row.try_get(name).or_else(|_| row.try_get::<Option<i32>, _>(name).map(|number| number.map(i64::from)))?
    });
    f64 = |row, name| on_both!(row, row => {
        row.try_get(name)
            .or_else(|_| row.try_get::<Option<f32>, _>(name).map(|number| number.map(f64::from)))
            .or_else(|_| row.try_get::<Option<i64>, _>(name).map(|number| number.map(|number| number as f64)))?
    });
}

readable! {
    u64 = |row, name| i64::read(row, name)?.map(u64::try_from).transpose()?;
    Time = |row, name| i64::read(row, name)?.map(Time);
    Arc<str> = |row, name| String::read(row, name)?.map(Arc::from);
    Digest = |row, name| Column::read(row, name)?.map(Digest);
}

impl<const N: usize> Column for [u8; N] {
    fn read(row: &Row, name: &str) -> Result<Option<Self>> {
        let wrong = |bytes: Vec<u8>| anyhow!("the store holds {} bytes for `{name}`, not {N}", bytes.len());
        Vec::read(row, name)?.map(|bytes| bytes.try_into().map_err(wrong)).transpose()
    }
}
