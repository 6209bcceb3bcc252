//! A company's own API: OAuth client credentials, a private authority, and arguments in headers and forms.

use super::*;

const SECRET: &str = "s3cret/of+client";

/// Issues `token-number-N`, for `expires_in` seconds.
fn issuer(expires_in: u64) -> Server {
    Server::start(move |request, _| {
        Reply::ok(json!({ "access_token": format!("token-number-{}", request.index), "expires_in": expires_in }))
    })
}

fn oauth(issuer: &Server, more: &str) -> String {
    format!(
        r#"oauth = {{ token_url = "{}/token", client_id = "remit", client_secret_env = "SECRET"{more} }}"#,
        issuer.url
    )
}

fn home(config: &str) -> Home {
    let mut home = Home::new(config);
    home.env.push(("SECRET", SECRET.into()));
    home
}

fn order() -> Value {
    json!({ "get": { "id": 1 } })
}

#[test]
fn one_token_serves_many_calls_and_reaches_no_agent() {
    let (issuer, api) = (issuer(3600), Server::start(|request, _| Reply::ok(&request.headers["authorization"])));
    let home = home(&api.as_api(&oauth(&issuer, r#", scopes = ["a", "b"], parameters = { audience = "erp" }"#)));
    let run = probed(&home, [json!({ "race": [{ "id": 1 }, { "id": 2 }] }), order()]);
    assert_eq!(run.result()[1], "Bearer [redacted]");
    assert!(api.requests().iter().all(|request| request.headers["authorization"] == "Bearer token-number-0"));
    let [asked] = &issuer.requests()[..] else { panic!("{:?}", issuer.lines()) };
    assert_eq!(asked.body, "grant_type=client_credentials&scope=a%20b&audience=erp");
    assert_eq!(asked.headers["authorization"], "Basic cmVtaXQ6czNjcmV0JTJGb2YlMkJjbGllbnQ=");
    assert!(!home.stored_bytes().contains("token-number"));
}

#[test]
fn a_token_is_replaced_when_it_ends_or_is_refused() {
    let (brief, api) = (issuer(0), Server::start(|_, _| Reply::ok("1")));
    probed(&home(&api.as_api(&oauth(&brief, ", secret_in_body = true"))), [order(), order()]);
    assert_eq!(
        brief.requests()[1].body,
        "grant_type=client_credentials&client_id=remit&client_secret=s3cret%2Fof%2Bclient"
    );
    assert!(!brief.requests()[1].headers.contains_key("authorization"));

    let (issuer, api) =
        (issuer(3600), Server::start(|request, _| Reply::status(if request.index == 1 { 200 } else { 401 }, "1")));
    let run = probed(&home(&api.as_api(&oauth(&issuer, ""))), [json!({ "post": {} }), json!({ "post": {} })]);
    assert_eq!(
        (run.statuses(), api.lines().len(), issuer.lines().len()),
        (vec!["ok".into(), "error http_401".into()], 4, 3)
    );
}

#[test]
fn without_a_token_nothing_is_sent_and_the_secret_stays_out_of_the_error() {
    let issuer = Server::start(|request, _| Reply::status(400, format!("invalid_client: {}", request.body)));
    let api = Server::start(|_, _| Reply::ok("1"));
    let run = probed(&home(&api.as_api(&oauth(&issuer, ", secret_in_body = true"))), [json!({ "post": {} })]);
    assert_eq!((run.statuses(), api.lines()), (vec!["error unreachable".into()], vec![]));
    assert_has(
        run.result()[0]["message"].to_string(),
        "invalid_client: grant_type=client_credentials&client_id=remit&client_secret=[redacted]",
    );
}

#[test]
fn a_clients_id_can_come_from_a_variable() {
    let (issuer, api) = (issuer(3600), Server::start(|_, _| Reply::ok("1")));
    let settings =
        oauth(&issuer, ", secret_in_body = true").replace(r#"client_id = "remit""#, r#"client_id_env = "ID""#);
    let mut home = home(&api.as_api(&settings));
    home.env.push(("ID", "acme".into()));
    probed(&home, [order()]);
    assert_has(&issuer.requests()[0].body, "client_id=acme&");
}

#[test]
fn a_project_can_be_a_client_of_its_own() {
    let (issuer, api) = (issuer(3600), Server::start(|_, _| Reply::ok("1")));
    let own = "\n[projects.local.credentials]\napi = \"OWN\"\n\"api/client_id\" = \"OWN_ID\"";
    let mut home = Home::new(&(api.as_api(&oauth(&issuer, ", secret_in_body = true")) + own));
    home.env.extend([("OWN", "own-secret".into()), ("OWN_ID", "acme".into())]);
    probed(&home, [order()]);
    assert_has(&issuer.requests()[0].body, "client_id=acme&client_secret=own-secret");
}

#[test]
fn a_private_authority_is_trusted_only_where_it_is_named() {
    let (issuer, home) = (issuer(3600), home(""));
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for rest in [
        "-subj /CN=ca -keyout ca.key -out ca.pem".into(),
        format!("-subj /CN=api -keyout server.key -out server.pem {leaf}"),
    ] {
        let mut openssl = home.command("openssl");
        openssl.args(format!("{new} {rest}").split(' ')).current_dir(home.path("config/remit"));
        Output::from(openssl.output().expect("this test needs openssl")).expect(0);
    }
    home.write("config/remit/ca.pem", format!("\u{feff}{}", home.read("config/remit/ca.pem").replace('\n', "\r\n")));
    let (_server, address) = Listening::start(&home, "tls");
    let bind = |settings: &str| {
        let config = format!(
            "[tools.api]\nkind = \"mcp\"\nurl = \"https://{address}\"\n{}\n{settings}{CLASSES}",
            oauth(&issuer, "")
        );
        home.write("config/remit/remit.toml", config);
    };
    bind("");
    assert_has(home.remit(&["tools"]).expect(1).stdout, "UnknownIssuer");
    bind("ca_file = \"ca.key\"");
    assert_has(home.remit(&["tools"]).expect(1).stdout, "ca.key holds no PEM certificate");
    bind("ca_file = \"ca.pem\"");
    assert_eq!(probed(&home, [get("")]).result(), &json!(["done for Bearer [redacted]"]));
}

#[test]
fn arguments_go_in_headers_in_forms_and_as_the_whole_body() {
    let api = Server::start(|_, _| Reply::ok("1"));
    let bound = |settings: &str| Home::new(&api.as_api("").replace("query = [\"dry\"]", settings));
    let calls = [
        json!({ "X-Team": "a b", "rows": [1, 2] }),
        json!({ "X-Team": "a\r\nHost: b" }),
        json!({ "rows": 1, "more": 2 }),
    ];
    let run =
        probed(&bound("header = [\"X-Team\"], body = \"rows\""), calls.map(|arguments| json!({ "post": arguments })));
    assert_eq!(run.statuses(), ["ok", "denied invalid_arguments", "denied invalid_arguments"]);
    probed(&bound("form = true"), [json!({ "post": { "a": "x&y=z", "b": [1, 2] } })]);

    let [whole, form] = &api.requests()[..] else { panic!("{:?}", api.lines()) };
    assert_eq!([&whole.headers["x-team"], &whole.body], ["a b", "[1,2]"]);
    assert_eq!(
        [&form.headers["content-type"], &form.body],
        ["application/x-www-form-urlencoded", "a=x%26y%3Dz&b=1&b=2"]
    );
    assert_has(bound("header = [\"Authorization\"]").remit(&["tools"]).refusal(), "is not for an agent to set");
}
