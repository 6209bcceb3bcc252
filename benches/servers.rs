//! The servers that are measured, each in processes of its own that end when it is dropped.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::clients::Request;
use crate::measure::resident;
use crate::workload::{Workload, output, repository};

pub const COMPLETED: &str = r#""outcome":"completed""#;

pub struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

impl Process {
    /// Starts `command`, with its output in a file.
    fn quiet(workload: &Workload, command: &mut Command) -> Result<Self> {
        let log = std::fs::File::create(workload.fresh_dir()?.join("log"))?;
        Ok(Self(
            command.stdout(log.try_clone()?).stderr(log).spawn().with_context(|| format!("cannot run {command:?}"))?,
        ))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn resident(&self) -> Result<f64> {
        resident(self.0.id())
    }
}

/// The config and the store of an instance.
pub struct Site<'a> {
    workload: &'a Workload,
    config: PathBuf,
    pub data: PathBuf,
    database: String,
}

/// One `remit serve`.
pub struct Node {
    pub process: Process,
    pub address: String,
}

impl<'a> Site<'a> {
    /// With the echo agent's config, unless another is given. With no `database`, it is on SQLite.
    pub fn new(workload: &'a Workload, config: Option<&str>, database: &str) -> Result<Self> {
        let data = workload.fresh_dir()?;
        let own = config.map(|text| std::fs::write(data.join("remit.toml"), text).map(|()| data.join("remit.toml")));
        Ok(Self {
            workload,
            config: own.transpose()?.unwrap_or(workload.config.clone()),
            data,
            database: database.into(),
        })
    }

    pub fn remit(&self) -> Command {
        let mut remit = self.workload.remit();
        remit.env("REMIT_CONFIG", &self.config).env("REMIT_DATA", &self.data).env("REMIT_DATABASE", &self.database);
        remit.env("REMIT_SIGNING_KEY", "55".repeat(32));
        remit
    }

    /// Creates `project` with `agent` published and `enabled` enabled, and gives a token for it.
    pub fn project(&self, project: &str, enabled: &str, agent: &std::path::Path) -> Result<String> {
        output(self.remit().args(["project", "create", project, "--enable", enabled]))?;
        output(self.remit().args(["publish", "--project", project]).arg(agent))?;
        Ok(output(self.remit().args([
            "token",
            "create",
            "--project",
            project,
            "--actor",
            "bench",
            "--role",
            "operator",
        ]))?
        .trim()
        .into())
    }

    /// The same for the project `bench` and the echo agent.
    pub fn echo(&self) -> Result<String> {
        self.project("bench", "echo", &self.workload.component)
    }

    pub fn serve(&self) -> Result<Node> {
        let mut process = Process(
            self.remit()
                .args(["serve", "--listen", "127.0.0.1:0"])
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()?,
        );
        let mut lines = BufReader::new(process.0.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
        let address = lines
            .find_map(|line| Some(line.split_once("Listening on http://")?.1.to_owned()))
            .context("the server did not start")?;
        std::thread::spawn(move || lines.for_each(|line| eprintln!("{line}")));
        Ok(Node { process, address })
    }
}

impl Node {
    pub fn run(&self, project: &str, token: &str, new: Value, expected: &'static str) -> Request {
        Request::new(&self.address, &format!("/v1/projects/{project}/runs"), token, &new, expected)
    }

    /// A whole run of the echo agent, with ten calls of one `kind`.
    pub fn echo(&self, token: &str, kind: &str) -> [Request; 1] {
        [self.run("bench", token, json!({ "agent": "echo", "input": { kind: 10 }, "wait": true }), COMPLETED)]
    }
}

/// Restate, and the service that it calls.
pub struct Restate {
    pub processes: [Process; 2],
    /// A job of ten steps.
    pub job: [Request; 1],
}

impl Restate {
    pub async fn start(workload: &Workload) -> Result<Self> {
        let interfaces = std::fs::read_to_string("/proc/self/net/route")?;
        ensure!(
            interfaces.lines().count() <= 1,
            "Restate listens everywhere and calls out, so run this through `make bench`"
        );
        let home = PathBuf::from(std::env::var_os("PEER_RESTATE").context("run this through `make bench`")?);
        std::fs::copy(repository("benches/peers/service.mjs"), home.join("service.mjs"))?;
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let mut server = Command::new(
            home.join(format!("node_modules/@restatedev/restate-server-linux-{architecture}/bin/restate-server")),
        );
        server.current_dir(workload.fresh_dir()?).args(["--listen-mode", "tcp", "--default-num-partitions", "4"]);
        server.env("RESTATE_DISABLE_TELEMETRY", "true").env("RESTATE_LOG_FILTER", "warn");
        let mut service = Command::new("node");
        service.arg(home.join("service.mjs")).env("RESTATE_LOGGING", "WARN").env("NODE_ENV", "production");
        let processes = [Process::quiet(workload, &mut server)?, Process::quiet(workload, &mut service)?];

        let register = Request::new(
            "127.0.0.1:9070",
            "/deployments",
            "",
            &json!({ "uri": "http://127.0.0.1:9080" }),
            r#""services""#,
        );
        let job = Request::new("127.0.0.1:8080", "/echo/run", "", &json!({ "effects": 10 }), r#"{"effects":10}"#);
        for request in [&register, &job] {
            let mut tries = 0..300;
            while let Err(error) = async { request.time(&mut request.connect().await?).await }.await {
                if tries.next().is_none() {
                    bail!(error.context("Restate did not start"));
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(Self { processes, job: [job] })
    }
}

/// A PostgreSQL server with its default settings.
pub struct Postgres {
    pub url: String,
    folder: tempfile::TempDir,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        // On a real disk, and within reach of the user that it runs as.
        let mut postgres = Self { url: String::new(), folder: tempfile::tempdir_in("/var/tmp")? };
        postgres.url = postgres.order("start")?.trim().into();
        Ok(postgres)
    }

    fn order(&self, order: &str) -> Result<String> {
        output(Command::new(repository("tests/postgres.sh")).arg(order).arg(self.folder.path()))
    }

    /// The seconds of CPU time that its processes have had, in Linux's ticks of 10 ms.
    pub fn cpu(&self) -> Result<f64> {
        let ids = std::fs::read_to_string(self.folder.path().join("cluster/data/postmaster.pid"))?;
        let postmaster = ids.lines().next().context("PostgreSQL is not running")?;
        let ticks = |stat: String| {
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let is_its = stat.split(' ').next() == Some(postmaster) || fields[1] == postmaster;
            is_its.then(|| fields[11..15].iter().filter_map(|field| field.parse::<f64>().ok()).sum::<f64>())
        };
        let stats = std::fs::read_dir("/proc")?
            .filter_map(|entry| std::fs::read_to_string(entry.ok()?.path().join("stat")).ok());
        Ok(stats.filter_map(ticks).sum::<f64>() / 100.0)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.order("stop"));
    }
}
