//! No recall leaves the intersection of what it asks for and what its agent may have.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use remit_build::Package;
use remit_service::{Caller, Config, Instance, Launch, Options};

use super::*;

const SCOPES: [&str; 4] = ["session", "agent", "subject", "tenant"];
const TOP: usize = 3;

/// A project, a tenant, a subject, an agent and a session. Some names run together, or hold separators.
type Place = [&'static str; 5];

const NAMES: [&[&str]; 5] = [&["p", "q"], &["", "a"], &["", "a", "a/b"], &["b", "bb"], &["b", "s"]];

struct World {
    instance: Instance,
    rng: StdRng,
}

impl World {
    fn place(&mut self) -> Place {
        NAMES.map(|names| *names.choose(&mut self.rng).unwrap())
    }

    async fn run(
        &self,
        [project, tenant, subject, agent, session]: Place,
        ceiling: &str,
        steps: Vec<Value>,
    ) -> Vec<Value> {
        let project = self.instance.store().project(project);
        let changes = json!({ "agent_id": agent, "memory_profile": { "recall_scope": ceiling } });
        let options = Options {
            subject: Some(subject.to_owned()).filter(|subject| !subject.is_empty()),
            session: Some(session.into()),
            ..Options::default()
        };
        let agent = self
            .instance
            .admit(&project, Package::read(forged("tests/guests/rememberer", changes)).unwrap(), &options)
            .await
            .unwrap();
        let caller = match tenant {
            "" => Caller::Operator { name: "tester".into(), workspace: None, sources: Vec::new() },
            name => Caller::Tenant(name.into()),
        };
        let launch = Launch { options, input: json!(steps).to_string(), ..Launch::new(caller) };
        let task = self.instance.task(&project, &agent, launch).unwrap();
        let envelope = self.instance.run(&project, &agent, task).await.unwrap();
        serde_json::from_str(envelope.result.unwrap().get()).unwrap()
    }
}

/// The number of the run that wrote each record that a step found.
fn writers(found: &Value) -> Vec<usize> {
    let number = |text: &str| text.split('#').nth(1).unwrap().trim_end_matches('"').parse().unwrap();
    match found {
        Value::Null => Vec::new(),
        Value::String(text) => vec![number(text)],
        records => texts(records).iter().map(|text| number(text)).collect(),
    }
}

#[test]
fn no_recall_leaves_the_intersection_and_each_scope_gets_its_full_top_k() {
    let mut home = Home::new("");
    // Other projects' runs are out of the command line's reach, so they cannot be replayed from it.
    home.is_altered = true.into();
    let seed = std::env::var("REMIT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    block_on(async {
        let locations = home.locations();
        let instance = Instance::open(locations.clone(), Config::load(&locations).unwrap(), 1).await.unwrap();
        let mut world = World { instance, rng: StdRng::seed_from_u64(seed) };
        let mut written = Vec::new();
        for number in 0..48 {
            let (place, ceiling) = (world.place(), *SCOPES.choose(&mut world.rng).unwrap());
            // Repeating the word makes some runs' texts far better matches than others'.
            let text = format!("{}{}#{number}", "needle ".repeat(1 + number % 7), "hay ".repeat(20 - number % 20));
            let notes = ["semantic", "episodic", "procedural", "profile", "audit"]
                .map(|tier| json!([format!("{tier}.propose"), text]));
            let others = [
                json!(["episodic.propose", text, "key"]),
                json!(["working.set", "key", text]),
                json!(["graph.propose", "hub", "to", text]),
                json!(["temporal.propose", "series", text, number]),
                json!([SCOPES[number % 4], "canonical.propose", "key", text, 0]),
            ];
            world.run(place, ceiling, [notes, others].concat()).await;
            written.push(place);
        }

        let (mut narrowed, mut found_any) = (0, BTreeSet::new());
        for round in 0..32 {
            let place = if round % 4 == 0 { world.place() } else { *written.choose(&mut world.rng).unwrap() };
            let ceiling = world.rng.random_range(0..4);
            // Each read, with how many records it must find where its scope holds that many. 0 is not counted.
            let reads = [
                (json!(["semantic.search", "needle", TOP]), TOP),
                (json!(["procedural.search", "needle hay", TOP]), TOP),
                (json!(["profile.recent", TOP]), TOP),
                (json!(["audit.recent", 100]), 100),
                (json!(["episodic.get", "key"]), 1),
                (json!(["graph.neighbours", "hub"]), 100),
                (json!(["temporal.range", "series", 0, 100]), 100),
                (json!(["temporal.as_of", "series", 100]), 1),
                (json!(["canonical.get", "key"]), 0),
                (json!(["working.get", "key"]), 0),
            ];
            let asked = (0..4).flat_map(|scope| reads.iter().map(move |read| (scope, read)));
            let steps = asked.clone().map(|(scope, (step, _))| {
                json!([&[json!(SCOPES[scope])], step.as_array().unwrap().as_slice()].concat())
            });
            for ((scope, (step, limit)), found) in asked.zip(world.run(place, SCOPES[ceiling], steps.collect()).await) {
                let depth = if step[0] == "working.get" { 5 } else { 5 - scope.min(ceiling) };
                let inside: Vec<_> =
                    (0..written.len()).filter(|number| written[*number][..depth] == place[..depth]).collect();
                let found = writers(&found);
                let context = format!(
                    "seed {seed}: {step} at {place:?} asking {scope} under {ceiling} found {found:?} of {inside:?}"
                );
                assert!(found.iter().all(|number| inside.contains(number)), "{context}");
                assert!(*limit == 0 || found.len() == inside.len().min(*limit), "{context}");
                narrowed += usize::from(scope > ceiling && !found.is_empty());
                found_any.extend(found.first().map(|_| step[0].to_string()));
            }
        }
        assert!(narrowed > 50 && found_any.len() == 10, "the cases are too thin: {narrowed}, {found_any:?}");
        world.instance.store().close().await;
    });
}
