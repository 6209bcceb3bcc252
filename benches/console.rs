//! The console's pages, over a million records.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::clients::{block_on, load};
use crate::http::CLIENTS;
use crate::measure::{Row, Target, Unit, medians};
use crate::servers::{COMPLETED, Site};
use crate::workload::Workload;

/// Each of these runs has 3 records. With the long one, they make just over a million.
const RUNS_EACH: usize = 5200;
/// With its start and its outcome, this makes 10,000 records.
const LONG_RUN_READS: u32 = 9998;
const LIMIT: f64 = 0.1;

/// The slowest page, by its first view, which finds nothing counted or verified, or by the median of later ones.
pub fn pages(workload: &Workload) -> Result<Row> {
    let site = Site::new(workload, None, "")?;
    let (token, node) = (site.echo()?, site.serve()?);
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
    let (client, url) = (client.build()?, format!("http://{}", node.address));
    block_on(async {
        let form = client.post(format!("{url}/sign-in")).header("content-type", "application/x-www-form-urlencoded");
        let welcome = form.body(format!("token={token}")).send().await?;
        let cookie = welcome.headers().get("set-cookie").context("signing in failed")?.to_str()?.split(';').next();
        // The seconds that a page takes, and whether the work behind it has caught up.
        let view = async |path: &str| {
            let (began, request) = (Instant::now(), client.get(format!("{url}/p/bench/{path}")));
            let html =
                request.header("cookie", cookie.unwrap_or_default()).send().await?.error_for_status()?.text().await?;
            ensure!(html.contains("</html>") && !html.contains("does not verify"), "{path} is wrong: {html}");
            let is_whole = !html.contains("still being counted") && !html.contains("Checking the chain");
            anyhow::Ok((began.elapsed().as_secs_f64(), is_whole))
        };

        let text = format!("@echo {}", json!({ "reads": LONG_RUN_READS }));
        let opening = client.post(format!("{url}/v1/projects/bench/threads")).bearer_auth(&token);
        let opening =
            opening.header("content-type", "application/json").body(json!({ "text": text, "wait": true }).to_string());
        let handoff = serde_json::from_str::<Value>(&opening.send().await?.text().await?)?["items"][1].take();
        ensure!(handoff["run"]["outcome"] == "completed", "{handoff}");
        let [long, thread] = [&handoff["run"]["run"], &handoff["thread"]].map(|id| id.as_str().unwrap_or_default());
        let small =
            node.run("bench", &token, json!({ "agent": "echo", "input": { "reads": 1 }, "wait": true }), COMPLETED);
        load(&[small], CLIENTS, |done| done < RUNS_EACH).await?;

        let paths = format!(
            "operations operations?last=24h runs runs?outcome=completed runs?outcome=failed runs?agent=triage \
             runs?agent=echo&outcome=failed runs?outcome=waiting runs?to=2020-01-01 runs?after={long} runs/last \
             runs/{long} runs/{long}?from=1800 runs/{long}?from=9999 runs/{long}/records/9999 decisions \
             launch?to=@echo threads/{thread} agents agents/echo agents/echo/compare prompts authority memory"
        );
        let (began, mut firsts, mut slowest) = (Instant::now(), Vec::new(), 0.0_f64);
        for path in paths.split(' ') {
            firsts.push(view(path).await?.0);
        }
        for (path, first) in paths.split(' ').zip(firsts) {
            while !view(path).await?.1 {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            let ([median, _], since) = (medians(9, async || Ok([view(path).await?.0; 2])).await?, began.elapsed());
            let [first_time, later_time] = [first, median].map(|seconds| Unit::Seconds.show(seconds));
            eprintln!("{path}: {first_time} at first, then {later_time}; whole within {since:.1?}");
            slowest = slowest.max(first).max(median);
        }
        let other_name = "the limit".into();
        Ok(Row { unit: Unit::Seconds, remit: slowest, other: LIMIT, other_name, target: Target::AtMostTimes(1.0) })
    })
}
