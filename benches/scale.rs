//! Many runs that wait, and nodes on PostgreSQL.

use std::io::Read;
use std::net::TcpListener;

use anyhow::{Result, anyhow};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::bare;
use crate::clients::{Request, block_on, load, round};
use crate::http::{CLIENTS, ROUNDS, beside_restate, row};
use crate::measure::{Row, Target, Unit, medians};
use crate::servers::{Postgres, Site};
use crate::workload::Workload;

const WAITING: usize = 5000;
/// As many runs as this are under way already when memory is first measured.
const FIRST: usize = 50;

pub fn waiting(workload: &Workload) -> Result<Row> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let (model, definition) = (TcpListener::bind("127.0.0.1:0")?, workload.fresh_dir()?.join("asker.agent.md"));
    std::fs::write(&definition, "---\ntools: []\n---\nYou help.\n")?;
    let config = format!(
        "[models.default]\napi = 'openai-chat'\nmodel = 'slow'\nbase_url = 'http://{}/v1'",
        model.local_addr()?
    );
    let site = Site::new(workload, Some(&config), "")?;
    let (token, node) = (site.project("bench", "default", &definition)?, site.serve()?);
    let (ask, mut unanswered) =
        ([node.run("bench", &token, json!({ "agent": "asker", "input": "Go." }), "running")], Vec::new());
    let mut resident_with = |more: usize| {
        let hear = || {
            model
                .incoming()
                .take(more)
                .map(|stream| stream.and_then(|mut stream| stream.read_exact(&mut [0]).map(|()| stream)))
        };
        std::thread::scope(|scope| {
            let heard = scope.spawn(|| hear().collect::<Result<Vec<_>, _>>());
            block_on(load(&ask, FIRST, move |sent| sent < more / FIRST))?;
            unanswered.extend(heard.join().map_err(|_| anyhow!("the model panicked"))??);
            node.process.resident()
        })
    };
    let (before, after) = (resident_with(FIRST)?, resident_with(WAITING)?);
    let (remit, other) =
        ((after - before) / WAITING as f64, block_on(bare::suspended(workload.package()?.bytes(), WAITING))?);
    Ok(Row {
        unit: Unit::Bytes,
        remit,
        other,
        other_name: "a bare suspended sandbox".into(),
        target: Target::AtMostTimes(3.0),
    })
}

/// With no policy, the echo agent's effect waits for a person.
pub fn parked(workload: &Workload) -> Result<Row> {
    let site = Site::new(workload, std::fs::read_to_string(&workload.config)?.split("[policy").next(), "")?;
    let (token, node) = (site.echo()?, site.serve()?);
    let park =
        [node.run("bench", &token, json!({ "agent": "echo", "input": { "effects": 1 }, "wait": true }), "waiting")];
    let resident_with =
        |more: usize| block_on(load(&park, 50, move |sent| sent < more / 50)).and_then(|_| node.process.resident());
    let (other, remit) = (resident_with(20_000)?, resident_with(80_000)?);
    Ok(Row { unit: Unit::Bytes, remit, other, other_name: "with 20,000".into(), target: Target::AtMostTimes(1.1) })
}

pub fn on_postgres(workload: &Workload) -> Result<Row> {
    let postgres = Postgres::start()?;
    Ok(row(Unit::Pace, beside_restate(workload, &postgres.url, "effects", CLIENTS, |timing| timing.pace)?[0], 2.0))
}

/// Each node has as many clients as the one alone, as it would where nodes are added to take more.
pub fn nodes(workload: &Workload) -> Result<Row> {
    let postgres = Postgres::start()?;
    let site = Site::new(workload, None, &postgres.url)?;
    let (token, nodes) = (site.echo()?, [site.serve()?, site.serve()?, site.serve()?]);
    let runs = nodes.each_ref().map(|node| node.echo(&token, "effects")).concat();
    let cpu = async |runs: &[Request], clients| {
        let (before, timing) = (postgres.cpu()?, round(runs, clients).await?);
        anyhow::Ok((postgres.cpu()? - before) / timing.runs as f64)
    };
    let [remit, other] =
        block_on(medians(ROUNDS, async || Ok([cpu(&runs, CLIENTS).await?, cpu(&runs[..1], CLIENTS).await?])))?;
    let [divided] = block_on(medians(3, async || Ok([cpu(&runs, CLIENTS / 3).await?])))?;
    eprintln!("with one node's clients divided among the three, it is {}", Unit::Seconds.show(divided));
    Ok(Row { unit: Unit::Seconds, remit, other, other_name: "with 1".into(), target: Target::AtMostTimes(1.3) })
}
