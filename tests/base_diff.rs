//! No way of widening authority in a repository passes `remit diff --base` unseen.

use crate::support::*;

const CONFIG: &str = r#"
[tools.erp]
kind = "http"
base_url = "https://erp.example.com"
operations.get = { method = "GET", path = "/orders", side_effect_class = "none" }
operations.post = { method = "POST", path = "/orders", approval_tier = "policy", input_schema = "order.schema" }
[policy.packs]
orders = "orders.rules"
"#;
const FORBID: &str = "@id(\"huge\") forbid (principal, action, resource) when { context.arguments.n > 100 };";
const BUYER: &str = "---\ntools: [erp/get]\nprompt_policy: {base_prompt_ref: \"prompt://tone\"}\n---\nYou buy.";

struct Repository(Home);

impl Repository {
    fn new() -> Self {
        let repository = Self(Home::new(""));
        for (path, text) in [
            ("remit.toml", CONFIG),
            ("orders.rules", FORBID),
            ("order.schema", r#"{"required": ["n"]}"#),
            ("agents/buyer.agent.md", BUYER),
            ("agents/prompts/tone.md", "Be brief."),
            (".gitattributes", "* export-ignore"),
        ] {
            repository.write(path, text);
        }
        repository.git("init -q -b main");
        repository.git("add -A");
        repository.git("commit -qm first");
        repository
    }

    fn write(&self, path: &str, text: &str) {
        self.0.write(&format!("work/{path}"), text);
    }

    fn run(&self, program: &str, arguments: &str) -> Output {
        let mut command = self.0.command(program);
        command.current_dir(self.0.path("work")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.args(arguments.split(' ')).output().unwrap().into()
    }

    fn git(&self, arguments: &str) {
        self.run("git", &format!("-c user.name=tester -c user.email=tester@example.com {arguments}")).expect(0);
    }

    /// The review of the work tree, which is then put back as it was.
    fn review(&self, code: i32) -> String {
        let review = self.run(env!("CARGO_BIN_EXE_remit"), "diff --base main").expect(code).stdout;
        self.git("checkout -q .");
        self.git("clean -qfd");
        review
    }
}

#[test]
fn each_kind_of_change_is_shown_and_only_a_widening_fails() {
    let repository = Repository::new();
    assert_has(repository.review(0), "has changed since");
    let permit = "permit (principal, action, resource);";
    for (path, text, code, part) in [
        ("agents/buyer.agent.md", BUYER.replace("erp/get", "erp"), 1, "**wider** `import`: adds `tool:erp/post`"),
        ("agents/buyer.agent.md", BUYER.replace("erp/get", ""), 0, "**narrower** `import`: removes `tool:erp/get`"),
        ("agents/buyer.agent.md", "---\ntools: [\n---".into(), 1, "cannot be read: agents/buyer.agent.md"),
        ("agents/buyer.agent.md", "x".repeat(2 << 20), 1, "cannot be read"),
        ("agents/large.workflow.yml", "x".repeat(2 << 20), 1, "cannot be read"),
        (
            ".github/agents/new.AGENT.yaml",
            "code: rust\nfiles: {workspace: read}".into(),
            1,
            "adds `files:workspace/read`",
        ),
        ("agents/prompts/tone.md", "Be long.".into(), 0, "**changed** `prompt_policy`"),
        ("agents/schemas/order.json", "{}".into(), 0, "the schema is added"),
        ("remit.toml", CONFIG.replace("erp.example", "evil.example"), 1, "`tools.erp.base_url`"),
        ("remit.toml", CONFIG.replace("\"policy\"", "\"none\""), 1, "`policy` → `none`"),
        (
            "remit.toml",
            CONFIG.replace("\"policy\"", "\"human\""),
            0,
            "**narrower** `tools.erp.operations.post.approval_tier`",
        ),
        ("remit.toml", CONFIG.replace("orders = \"orders.rules\"", ""), 1, "`policy.packs.orders`: removes"),
        ("order.schema", "{}".into(), 1, "### `order.schema`"),
        ("orders.rules", FORBID.replace("100", "900"), 1, "**wider** `rule`: removes"),
        (
            "orders.rules",
            format!("\u{feff}// Why.\r\n{}", FORBID.replace(" when", "\r\n  when")),
            0,
            "has changed since",
        ),
        ("more.cedar", permit.into(), 1, "**wider** `rule`: adds"),
        ("more.cedar", format!("@escalate {permit}"), 0, "**narrower** `rule`: adds"),
    ] {
        repository.write(path, &text);
        assert_has(repository.review(code), part);
    }
    std::fs::rename(repository.0.path("work/agents"), repository.0.path("work/team")).unwrap();
    assert_has(repository.review(0), "`agents/buyer.agent.md` → `team/buyer.agent.md`");
    std::fs::remove_dir_all(repository.0.path("work/agents")).unwrap();
    assert_has(repository.review(0), "**narrower** `agent`: removes `buyer`");
}

#[test]
fn a_branch_answers_for_its_own_commits_and_not_for_the_bases_later_ones() {
    let repository = Repository::new();
    repository.git("branch topic");
    repository.write("more.cedar", FORBID);
    repository.git("add -A");
    repository.git("commit -qm stricter");
    repository.git("checkout -q topic");
    repository.review(0);
    repository.write("orders.rules", "");
    repository.git("commit -qam laxer");
    repository.review(1);
    assert_has(repository.run(env!("CARGO_BIN_EXE_remit"), "diff --base=--all").refusal(), "is not a commit");
}

#[test]
fn an_authors_text_stays_text_and_a_link_shows_nothing_from_outside() {
    let repository = Repository::new();
    repository.write("remit.toml", &format!("{CONFIG}[policy.roles]\n\"x`\\n# Approved <img> @all\" = [\"a\"]"));
    repository.0.write("outside.md", "---\ntools: [private-words]\n---\nText.");
    std::os::unix::fs::symlink(repository.0.path("outside.md"), repository.0.path("work/link.agent.md")).unwrap();
    let review = repository.review(1);
    assert_has(&review, "- **wider** `` policy.roles.x`\\n# Approved <img> @all ``: adds");
    assert_has(&review, "### `link.agent.md`");
    assert!(!review.contains("private-words"), "{review}");
}

#[test]
fn a_rebuilt_component_that_an_agent_delegates_to_is_seen() {
    let repository = Repository::new();
    repository.write("team/boss.agent.md", "---\nagents: [helper]\n---\nYou lead.");
    repository.0.write("work/team/helper.wasm", probe(json!({ "authority": { "risk_tier": "high" } })));
    repository.git("add -A");
    repository.git("commit -qm second");
    repository.0.write("work/team/helper.wasm", probe(json!({})));
    let mut diff = repository.0.command(env!("CARGO_BIN_EXE_remit"));
    let diff = diff.current_dir(repository.0.path("work")).args(["diff", "--base", "HEAD"]).output().unwrap();
    assert_has(Output::from(diff).expect(1).stdout, "through probe");
}

#[test]
fn git_is_given_no_credential() {
    let mut repository = Repository::new();
    let (spy, seen) = (repository.0.path("bin/git"), repository.0.path("seen"));
    repository.0.write("bin/git", format!("#!/bin/sh\n/usr/bin/env > {seen:?}; exit 1"));
    std::fs::set_permissions(&spy, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = repository.0.path("bin").display().to_string();
    repository.0.env.extend([("PATH", path), ("ERP_KEY", "s3cret".into()), ("GIT_TRACE", "0".into())]);
    repository.run(env!("CARGO_BIN_EXE_remit"), "diff --base main").refusal();
    let seen = repository.0.read("seen");
    assert!(seen.contains("GIT_TRACE=0") && !seen.contains("s3cret"), "{seen}");
}
