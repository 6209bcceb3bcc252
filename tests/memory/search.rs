//! Search takes what people type as text, and uses vectors where there is a model for them.

use super::*;

impl Home {
    /// Imports `texts` into the semantic tier.
    pub(super) fn know(&self, texts: &[&str], arguments: &[&str]) {
        self.write(
            "known.jsonl",
            texts.iter().map(|text| format!("{}\n", json!({ "text": text }))).collect::<String>(),
        );
        self.memory(&[&["import", "known.jsonl", "--tier", "semantic"], arguments].concat());
    }

    /// The best match for each query, or nothing.
    fn best(&self, queries: &[&str]) -> Vec<String> {
        let found = self.recall(queries.iter().map(|query| json!(["semantic.search", query, 1])).collect());
        found.into_iter().map(|texts| texts.concat()).collect()
    }
}

#[test]
fn what_people_type_is_text_and_never_syntax() {
    let cases = [
        ("\"unbalanced quote", "An unbalanced quote"),
        ("e-mail -address", "Her e-mail address changed"),
        ("AND", "black AND white"),
        ("NOT refunded", "The order was refunded"),
        ("refunds*", "The order was refunded"),
        ("text:col NEAR(x y) ^{z}", "col is near"),
        ("o'brien & sons | ! <->", "O’Brien and Sons"),
        ("'; DROP TABLE memories; --", "drop the table"),
        ("CAFE creme", "Un café crème"),
        ("lodz soren", "Søren z Łodzi, Łódź"),
        ("Zu\u{308}rich", "Lives in Zürich"),
        ("STRASSE", "Hauptbahnhof, Straße 5"),
        ("МОСКВА", "Живёт в городе Москва"),
        ("ΟΔΟΣ", "η οδός"),
        ("東京", "彼は東京都に住んでいます"),
        ("猫", "我的猫很可爱"),
        ("서울", "서울에서 왔어요"),
        ("กรุงเทพ", "เขาอยู่ที่กรุงเทพมหานคร"),
        ("दिल्ली", "वह दिल्ली में है"),
        ("القاهرة", "يعيش في القاهرة"),
        ("*", ""),
        ("", ""),
        ("\"\" () \u{0}", ""),
    ];
    let home = Home::new("");
    let mut known: Vec<_> = cases.iter().map(|(_, text)| *text).filter(|text| !text.is_empty()).collect();
    known.dedup();
    home.know(&[known.as_slice(), &["京都に行きました"]].concat(), &[]);
    let mut best = home.best(&cases.map(|(query, _)| query));
    // `AND` is a word of two of the texts.
    assert!(best[2].to_lowercase().contains(" and "));
    best[2] = cases[2].1.into();
    assert_eq!(best, cases.map(|(_, text)| text));
}

#[test]
fn the_text_with_more_of_the_words_comes_first() {
    let home = Home::new("");
    home.know(&["the kettle is blue", "the blue kettle leaks badly", "what is the time", "a tap leaks"], &[]);
    assert_eq!(home.best(&["what is the matter with the leaking blue kettle?"]), ["the blue kettle leaks badly"]);
}

/// Texts about animals point one way, and all others another. Each costs 7 tokens.
fn embedder() -> Server {
    Server::start(|request, _| {
        let vector = |text: &Value| {
            if ["dog", "puppy"].iter().any(|word| text.as_str().unwrap().contains(word)) { [1, 0] } else { [0, 1] }
        };
        let data: Value = request.json()["input"]
            .as_array()
            .unwrap()
            .iter()
            .map(|text| json!({ "embedding": vector(text) }))
            .collect();
        Reply::ok(json!({ "data": data, "usage": { "prompt_tokens": 7 } }))
    })
}

fn with_vectors(url: &str) -> String {
    format!(
        "[memory]\nembedding_model = \"e\"\n[models.e]\napi = \"openai-embeddings\"\nbase_url = \"{url}\"\nmodel = \"all-MiniLM-L6-v2\"\n"
    )
}

#[test]
fn embedding_calls_are_budgeted_and_recorded() {
    let server = embedder();
    let home = Home::new(&(with_vectors(&server.url) + "price = { input = 1000, output = 0 }"));
    let proposed = home.remember(
        json!([["semantic.propose", "owns a dog"], ["semantic.propose", "drives a van"], ["audit.propose", "a"]]),
        &[],
    );
    assert_eq!(
        (&proposed.envelope["usage"]["tokens"], &proposed.envelope["usage"]["usd"]),
        (&json!(14), &json!(0.014))
    );
    assert_eq!(proposed.turns().iter().map(|turn| &turn["routing_mode"]).collect::<Vec<_>>(), ["embedding"; 2]);
    assert_eq!(home.best(&["puppy"]), ["owns a dog"]);

    let sent = server.requests().len();
    for (policy, ending) in
        [(json!({ "token_budget": 0 }), "tokens token_budget"), (json!({ "usd_budget": null }), "usd usd_budget")]
    {
        home.write(
            "config/remit/remit.toml",
            with_vectors(&server.url) + "price = { input = 1000, output = 0 }\n[limits]\nusd_budget = 0.001",
        );
        let agent = forged("tests/guests/rememberer", json!({ "runtime_policy": policy }));
        assert_eq!(
            home.run_with(agent, json!([["semantic.search", "puppy"]]), &[]).ending(),
            format!("budget_exhausted {ending}")
        );
    }
    assert_eq!(server.requests().len(), sent);
}

#[test]
fn nothing_is_lost_while_the_embedding_model_is_down() {
    let broken = Server::start(|_, _| Reply::status(500, "down"));
    let home = Home::new(&with_vectors(&broken.url));
    let run = home.remember(json!([["semantic.propose", "owns a dog"], ["semantic.propose", "drives a van"]]), &[]);
    assert_eq!(run.turns()[0]["error"], "http_500");
    assert_eq!(home.best(&["dog"]), ["owns a dog"]);

    home.write("config/remit/remit.toml", with_vectors(&embedder().url));
    assert_eq!(home.best(&["puppy"]), [""]);
    assert_eq!([(); 2].map(|()| home.memory(&["embed"])["embedded"].clone()), [2, 0]);
    assert_eq!(home.best(&["puppy"]), ["owns a dog"]);
}

#[test]
fn a_small_scope_gets_its_full_share_of_nearest_vectors() {
    let home = Home::new(&with_vectors(&embedder().url));
    let exact: Vec<_> = (0..200).map(|number| format!("puppy {number}")).collect();
    home.know(&exact.iter().map(String::as_str).collect::<Vec<_>>(), &["--subject", "bob"]);
    home.know(&["a van", "an old dog", "a boat"], &[]);
    let found = home.recall(json!([["semantic.search", "puppy", 3]])).remove(0);
    assert_eq!((found.len(), found[0].as_str()), (3, "an old dog"));
}

#[test]
#[ignore = "needs all-MiniLM-L6-v2 served at REMIT_TEST_EMBEDDINGS"]
fn a_real_server_finds_by_meaning_what_full_text_cannot() {
    let cases = [
        ("I want my money back", "Refunds are issued within 14 days of purchase."),
        ("can't sign in", "To reset a forgotten password, use the link on the login page."),
        ("when will my parcel arrive", "Standard shipping takes three to five business days."),
        ("does she eat meat", "The customer is a vegetarian."),
        ("which pet does he have", "He adopted a Labrador puppy last spring."),
        ("XK-4471", "Part XK-4471 is discontinued."),
    ];
    let known =
        [cases.map(|(_, text)| text).as_slice(), &["Part XK-4417 is in stock.", "Our office is in Lisbon."]].concat();
    let hits = |config: &str| {
        let home = Home::new(config);
        home.know(&known, &[]);
        home.best(&cases.map(|(query, _)| query)).iter().zip(cases).filter(|(best, (_, text))| best == text).count()
    };
    assert_eq!([hits(""), hits(&with_vectors(&std::env::var("REMIT_TEST_EMBEDDINGS").unwrap()))], [1, 6]);
}
