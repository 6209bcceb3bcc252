//! A user's home directory, from which the real binary is run.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use remit_service::Locations;
use remit_store::Store;
use serde_json::Value;
use tempfile::TempDir;

use super::database::{Database, SHARED_KEY, aside};

/// Binds the probe's tool so that both operations give back their arguments.
pub const ECHO_API: &str = r#"
[tools.api]
kind = "echo"
operations.get = { side_effect_class = "none" }
operations.post = { side_effect_class = "external-write", approval_tier = "none" }
"#;

pub struct Home {
    dir: TempDir,
    /// Where the store is, if not in the data directory.
    pub database: Option<Database>,
    pub env: Vec<(&'static str, String)>,
    /// Whether the test has changed or erased what the store holds, so that its runs need not replay.
    pub is_altered: AtomicBool,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    /// Has `config` as its config, and an empty directory `work`.
    pub fn new(config: &str) -> Self {
        Self::with_database(config, Database::fresh())
    }

    /// With no database, it is on SQLite whatever the other tests are on.
    pub fn with_database(config: &str, database: Option<Database>) -> Self {
        let home = Self {
            dir: TempDir::with_prefix("remit-test-").unwrap(),
            database,
            env: Vec::new(),
            is_altered: false.into(),
        };
        home.write("config/remit/remit.toml", config);
        std::fs::create_dir(home.path("work")).unwrap();
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `program`, in this home and with its default locations.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("XDG_CONFIG_HOME", self.path("config")).env("XDG_DATA_HOME", self.path("data"));
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests"));
        command
            .env("USER", "tester")
            .env_remove("REMIT_SIGNING_KEY")
            .env_remove("REMIT_MODEL")
            .env_remove("REMIT_CONFIG")
            .env_remove("REMIT_DATA")
            .env_remove("REMIT_DATABASE");
        if let Some(database) = &self.database {
            command.env("REMIT_DATABASE", &database.url).env("REMIT_SIGNING_KEY", SHARED_KEY);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> std::process::Child {
        self.command(env!("CARGO_BIN_EXE_remit")).args(arguments).spawn().unwrap()
    }

    /// Starts the probe on `steps`, and does not wait for it.
    pub fn start(&self, steps: &Value) -> std::process::Child {
        self.spawn(&["run", "agent.wasm", "--json", "--workspace", "work", "--input", &steps.to_string()])
    }

    pub fn remit(&self, arguments: &[&str]) -> Output {
        self.spawn(arguments).wait_with_output().unwrap().into()
    }

    /// What the binary would use, for an instance in this process.
    pub fn locations(&self) -> Locations {
        Locations {
            config: Some(self.path("config/remit/remit.toml")),
            data: Some(self.path("data/remit")),
            database: self.database.as_ref().map(|database| database.url.clone()),
        }
    }

    /// The store, as a process of its own would have it.
    pub async fn store(&self) -> Store {
        if let Some(store) = self.locations().open_store().await.unwrap() {
            return store;
        }
        self.remit(&["key"]).expect(0);
        self.locations().open_store().await.unwrap().unwrap()
    }

    /// The one for this home's database.
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        if self.database.is_some() { postgres } else { sqlite }
    }

    /// `bytes`, spelled for [`Self::sql`].
    pub fn blob(&self, bytes: impl AsRef<[u8]>) -> String {
        format!("{}{}'", self.pick("x'", r"'\x"), const_hex::encode(bytes))
    }

    /// Every byte in the data directory and the database.
    pub fn stored_bytes(&self) -> String {
        let entries = ignore::WalkBuilder::new(self.path("data/remit")).standard_filters(false).build();
        let files: Vec<_> = entries.filter_map(|entry| std::fs::read(entry.ok()?.path()).ok()).collect();
        let rows = self.database.as_ref().map(Database::dump).unwrap_or_default();
        let stored = rows + &String::from_utf8_lossy(&files.concat());
        assert!(!stored.is_empty(), "nothing is stored");
        stored
    }

    /// Runs `statement` on the store, as someone with access to its database could.
    pub fn sql(&self, statement: &str) -> Result<(), sqlx::Error> {
        use sqlx::ConnectOptions;
        self.is_altered.store(true, Ordering::Relaxed);
        if let Some(database) = &self.database {
            return database.execute(statement).map(drop);
        }
        let options = sqlx::sqlite::SqliteConnectOptions::new().filename(self.path("data/remit/remit.db"));
        aside(async || {
            sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut options.connect().await?).await.map(drop)
        })
    }

    /// Drops triggers, each of which is named for its table.
    pub fn drop_triggers(&self, triggers: &[&str]) {
        for trigger in triggers {
            let table = format!("ON {}", trigger.split('_').next().unwrap());
            self.sql(&format!("DROP TRIGGER {trigger} {}", self.pick("", &table))).unwrap();
        }
    }
}

/// Every run that a test leaves behind must replay, whether it ended, waits or was killed.
impl Drop for Home {
    fn drop(&mut self) {
        let store = self.path(self.pick("data/remit/remit.db", "data/remit"));
        if std::thread::panicking() || *self.is_altered.get_mut() || !store.exists() {
            return;
        }
        self.env.push(("REMIT_CONFIG", "/dev/null".into()));
        for run in self.remit(&["runs", "--json", "-n", "9999"]).expect(0).json().as_array().unwrap() {
            self.remit(&["replay", run["run"].as_str().unwrap()]).expect(0);
        }
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    /// The message of a refusal, which is one line and exit status 2.
    #[track_caller]
    pub fn refusal(self) -> String {
        let output = self.expect(2);
        assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("", 1), "{}", output.stderr);
        output.stderr
    }
}
