//! Clients that are slow, silent or too many, with no proxy in front.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::*;
use crate::shared::served::*;

const IMPATIENT: &str = "\n[server]\nclient_seconds = 1";

fn send(served: &Served, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// All that the server says before it closes `stream`.
#[track_caller]
fn until_closed(mut stream: TcpStream) -> String {
    let mut said = Vec::new();
    let read = stream.read_to_end(&mut said);
    assert!(read.as_ref().map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |_| true), "{read:?}");
    String::from_utf8(said).unwrap()
}

fn run_head(served: &Served, length: usize) -> String {
    let headers =
        format!("authorization: Bearer {}\r\ncontent-type: application/json\r\nconnection: close", served.owner);
    format!("POST {ACME}/runs HTTP/1.1\r\n{headers}\r\ncontent-length: {length}\r\n\r\n")
}

#[test]
fn a_client_that_is_silent_or_trickles_is_dropped() {
    let served = Served::of(Home::new(IMPATIENT));
    let [silent, idle, stalled] =
        ["", "GET /healthz HTTP/1.1\r\n\r\n", &(run_head(&served, 99) + "{")].map(|text| send(&served, text));
    assert_eq!(until_closed(silent), "");
    assert_has(until_closed(idle), "200 OK");
    assert_has(until_closed(stalled), "the body arrives too slowly");
    for opening in ["GET /healthz HTTP/1.1\r\nname: ", &run_head(&served, 1 << 20)] {
        let mut trickling = send(&served, opening);
        until(|| trickling.write_all(b" ").is_err());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_that_never_reads_is_dropped() {
    let served = Served::of(Home::new(IMPATIENT));
    let mut deaf = send(&served, &"GET /openapi.json HTTP/1.1\r\n\r\n".repeat(1000));
    until(|| deaf.write_all(b"\r\n").is_err());
}

#[test]
fn the_oldest_idle_connection_makes_room_and_one_that_waits_on_a_run_stays() {
    let (api, latch) = held_back(json!(7));
    let served =
        Served::probing(&(api.as_api("") + "\n[server]\nclient_seconds = 3600\nidle_connections = 4"), json!({}));
    let body = json!({ "agent": "probe", "input": [{ "post": {} }], "wait": true }).to_string();
    let waiting = send(&served, &(run_head(&served, body.len()) + &body));
    api.wait_for(1);
    let idle: Vec<_> = many(40, |_| send(&served, "GET /"));
    idle.into_iter().take(30).for_each(|stream| assert_eq!(until_closed(stream), ""));
    served.get(&served.owner, "/v1/me").expect(200);
    latch.set(()).unwrap();
    assert_has(until_closed(waiting), r#""result":[7]"#);
}

#[test]
fn a_run_may_take_longer_than_a_client_may_be_silent() {
    let served = Served::probing(&format!("{ECHO_API}{IMPATIENT}"), json!({}));
    assert_eq!(served.probe(&served.owner, json!([{ "sleep": 2500 }]))["outcome"], "completed");
}

#[test]
fn headers_bodies_and_names_have_limits() {
    let served = Served::of(Home::new(""));
    let head = format!("GET /healthz HTTP/1.1\r\nname: {}\r\n\r\n", "x".repeat(65 << 10));
    assert_has(until_closed(send(&served, &head)), " 431 ");
    let one_over = (17 << 20) + 1;
    assert_has(until_closed(send(&served, &(run_head(&served, one_over) + &" ".repeat(one_over)))), "body_too_large");
    for key in ["agent", "task", "model"] {
        assert_has(served.ask(&served.owner, json!({ key: "x".repeat(257) })).problem(422, "bad_name"), "256 bytes");
    }
}
