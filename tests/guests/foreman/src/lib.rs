//! A guest that takes a list of rounds. The assignments of one round go to its `worker` all at once.

use remit::{Assignment, Value, json};

remit::agent!(run);

fn run(rounds: Vec<Vec<Value>>) -> remit::Result<Vec<Value>> {
    let assign = |given: &Value| {
        let (input, task) = (given["input"].clone(), given["task"].as_str().map(String::from));
        agents::worker::assign(&Assignment { input, task, handover: given["handover"] == true, context: None })
    };
    let replies = rounds.iter().flat_map(|round| remit::wait_all(round.iter().map(assign)));
    Ok(replies.map(|reply| reply.map_or_else(|failure| json!(failure.code), |report| report.result)).collect())
}
