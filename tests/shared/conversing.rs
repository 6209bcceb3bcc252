//! The work loop, and threads that hand off to it.

use super::served::*;
use crate::support::*;

#[test]
fn a_goal_starts_a_loop_in_the_tokens_own_project() {
    let model = Server::model([says("Done.")]);
    let served = Served::enabled(model.home());
    let (ada, goal) = (served.token("acme", "ada", "operator"), json!({ "goal": "Tidy up.", "wait": true }));
    let envelope = served.post(&ada, "/v1/work/loop", goal.clone()).expect(200);
    assert_eq!([&envelope["agent"], &envelope["result"]], ["conversation", "Done."]);
    assert_has(model.last().said("user").concat(), "Tidy up.");
    served.publish(ACME, "other", "tools: []").expect(201);
    let run = served.post(&ada, "/v1/work/loop", json!({ "goal": "More.", "agent": "other" })).field(202, "run");
    assert_eq!(served.settled(&run)["agent"], "other");
    served.post(&served.owner, "/v1/work/loop", goal.clone()).problem(422, "no_project");
    served.post(&served.token("rival", "eve", "owner"), "/v1/work/loop", goal).problem(422, "model_not_enabled");
    served.audit();
}

#[test]
fn a_message_that_names_an_agent_hands_off_as_its_sender_with_what_was_said() {
    let model = Server::model([says("Tuesday."), says("Noon.")]);
    let served = Served::enabled(model.home());
    served.publish(ACME, "clerk", "tools: []").expect(201);
    let [ada, bob] = ["ada", "bob"].map(|name| served.token("acme", name, "operator"));
    let opened =
        served.remit(&ada, &["thread", "say", "@bob the parcel is late, ask @agent", "--json"]).expect(0).json();
    let thread = opened[0]["thread"].as_str().unwrap();
    let messages = format!("{ACME}/threads/{thread}/messages");
    let say = |token, text: &str| served.post(token, &messages, json!({ "text": text, "wait": true }));
    say(&bob, "@agent").problem(422, "no_goal");
    say(&bob, " \n").problem(422, "bad_message");
    assert!(model.requests().is_empty());
    assert_eq!(say(&bob, "\u{feff} @Agent: when is it due?").expect(201)["items"][1]["run"]["result"], "Tuesday.");
    assert_has(model.last().said("user").concat(), "the parcel is late");
    assert_has(
        served.remit(&ada, &["thread", "say", "@clerk\r\nwhat time?", "--to", thread]).expect(0).stdout,
        "Noon.",
    );
    assert_has(model.last().said("user").concat(), r#"conversation: "Tuesday.""#);

    let (said, handed) = ("core.user.message.v1", "core.work.delegation.v1");
    assert_eq!(served.column(&messages, "kind"), [said, said, handed, said, handed]);
    assert_eq!(served.column(&format!("{ACME}/runs"), "caller"), ["did:remit:user:ada", "did:remit:user:bob"]);
    assert_has(served.remit(&bob, &["thread", "list"]).expect(0).stdout, thread);
    assert_has(served.remit(&bob, &["thread", "show", thread]).expect(0).stdout, "Tuesday.");
    served.change(ACME, json!({ "disable": ["default"] }));
    say(&bob, "@agent again").problem(422, "model_not_enabled");
    assert_eq!(served.column(&messages, "kind").len(), 5);
    served.audit();
}
