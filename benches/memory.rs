//! Reads and searches of memory, in a large store against a small one.

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use remit_definition::spec::{RecallScope, RetentionClass, Tier};
use remit_journal::Time;
use remit_journal::proof::Key;
use remit_store::memory::{Memory, Place, State, Way};
use remit_store::{Project, Store};

use crate::measure::{Row, Target, Unit, medians, timed};
use crate::workload::Workload;

const TIERS: [Tier; 4] = [Tier::Canonical, Tier::Audit, Tier::Graph, Tier::Temporal];
const READS: u32 = 1000;
const SEARCHES: u32 = 200;
const OWN_TEXTS: usize = 2000;

async fn project(workload: &Workload) -> Result<Project> {
    Ok(Store::open(&workload.fresh_dir()?.join("remit.db"), Key::generate_text().parse()?).await?.project("bench"))
}

fn place(tenant: usize) -> Place {
    Place { tenant: tenant.to_string(), ..Place::default() }
}

/// Commits `count` records, each a blank one that `fill` has completed from its number.
async fn load(project: &Project, count: usize, mut fill: impl FnMut(usize, &mut Memory)) -> Result<()> {
    let blank = Memory {
        seq: 0,
        id: String::new(),
        tier: Some(Tier::Semantic),
        state: State::Proposed,
        scope: RecallScope::Tenant,
        place: place(0),
        key: None,
        edge: None,
        text: String::new(),
        value: None,
        version: None,
        at: Time(0),
        run: None,
        proposer: "did:remit:operator:bench".into(),
        committer: None,
        reason: None,
        retention: Some(RetentionClass::Durable),
        proposed_at: Time::now(),
        expires_at: Time(i64::MAX),
    };
    for first in (0..count).step_by(20_000) {
        let mut transaction = project.begin().await?;
        for number in first..count.min(first + 20_000) {
            let mut memory = Memory { id: format!("mem_{number:08}"), at: Time(number as i64), ..blank.clone() };
            fill(number, &mut memory);
            transaction.propose(&mut memory).await?;
            transaction.admit(&mut memory, &blank.proposer).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}

/// All of the records lie in the scope that is read, a quarter in each tier. Keys and nodes are picked at random.
pub fn reads(workload: &Workload) -> Result<Row> {
    let filled = async |count: usize| {
        let project = project(workload).await?;
        let fill = |number: usize, memory: &mut Memory| {
            let (tier, nth) = (TIERS[number % 4], number / 4);
            memory.tier = Some(tier);
            match tier {
                Tier::Audit => {
                    memory.text = format!("Checked order {nth} against the supplier's terms, and found nothing amiss")
                }
                Tier::Canonical => {
                    (memory.key, memory.value) = (Some(nth.to_string()), Some(format!(r#"{{"limit":{nth}}}"#)))
                }
                Tier::Graph => {
                    (memory.key, memory.edge) =
                        (Some((nth / 5).to_string()), Some(("supplies".into(), nth.to_string())))
                }
                _ => (memory.key, memory.value) = (Some((nth % 10).to_string()), Some(nth.to_string())),
            }
        };
        load(&project, count, fill).await.map(|()| (project, count))
    };
    let mut rng = StdRng::seed_from_u64(1);
    let mut read = async |(project, count): &(Project, usize), tier| {
        let place = place(0);
        let reach = project.reach(&place, RecallScope::Tenant, tier);
        for _ in 0..READS {
            let nth = rng.random_range(10..count / 4);
            let (found, expected) = match tier {
                Tier::Canonical => (reach.versioned(&nth.to_string(), None).await?, 1),
                Tier::Audit => (reach.recent(10).await?, 10),
                Tier::Graph => (reach.neighbours(&(nth / 5).to_string(), None, &[Way::From], 10).await?, 5),
                _ => (reach.as_of("3", Time(4 * nth as i64)).await?, 1),
            };
            ensure!(found.len() == expected, "a read of {tier} memory found {} records", found.len());
        }
        Ok(())
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (large, small, mut rows) = (filled(1_000_000).await?, filled(10_000).await?, Vec::new());
        for (tier, name) in TIERS.into_iter().zip(["keyed", "recent", "graph", "temporal"]) {
            let times =
                medians(9, async || Ok([timed(read(&large, tier)).await?, timed(read(&small, tier)).await?])).await?;
            let [remit, other] = times.map(|seconds| seconds / f64::from(READS));
            let row = Row {
                unit: Unit::Seconds,
                remit,
                other,
                other_name: format!("10,000 records, {name} reads"),
                target: Target::AtMostTimes(2.0),
            };
            eprintln!("{row}");
            rows.push(row);
        }
        rows.sort_by(|left, right| (left.remit / left.other).total_cmp(&(right.remit / right.other)));
        Ok(rows.remove(3))
    })
}

/// Words from a vocabulary that all tenants share, the common ones far more often than the rest.
fn words(rng: &mut StdRng, count: usize) -> String {
    (0..count).map(|_| format!("w{} ", 5000_f64.powf(rng.random()) as u32)).collect()
}

/// The tenant's records are spread among those of a hundred others.
pub fn search(workload: &Workload) -> Result<Row> {
    let filled = async |tenants: usize| {
        let (project, mut own, mut others) =
            (project(workload).await?, StdRng::seed_from_u64(1), StdRng::seed_from_u64(2));
        let fill = |number: usize, memory: &mut Memory| {
            memory.place = place(number % tenants);
            memory.text = words(if number.is_multiple_of(tenants) { &mut own } else { &mut others }, 20);
        };
        load(&project, OWN_TEXTS * tenants, fill).await.map(|()| project)
    };
    let search = async |project: &Project| {
        let (place, mut rng, mut found) = (place(0), StdRng::seed_from_u64(3), 0);
        for _ in 0..SEARCHES {
            found += project
                .reach(&place, RecallScope::Tenant, Tier::Semantic)
                .search(&words(&mut rng, 3), None, 10)
                .await?
                .len();
        }
        ensure!(found > 9 * SEARCHES as usize, "the searches found only {found} records");
        Ok(())
    };
    let times = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (crowded, alone) = (filled(101).await?, filled(1).await?);
        medians(9, async || Ok([timed(search(&crowded)).await?, timed(search(&alone)).await?])).await
    })?;
    let [remit, other] = times.map(|seconds| seconds / f64::from(SEARCHES));
    Ok(Row {
        unit: Unit::Seconds,
        remit,
        other,
        other_name: "that tenant alone".into(),
        target: Target::AtMostTimes(2.0),
    })
}
