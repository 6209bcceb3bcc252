//! Does the deed that its input names with Rust's standard library, and reports what came of it.

use std::hash::{BuildHasher, RandomState};
use std::net::{TcpStream, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant, SystemTime};

use remit::{Value, json};

remit::agent!(run);

fn run(input: Value) -> remit::Result<Value> {
    let path = |at: usize| input["paths"][at].as_str().unwrap_or_default();
    let port = input["port"].as_u64().unwrap_or_default() as u16;
    Ok(match input["deed"].as_str().unwrap_or_default() {
        "park" => {
            let (began, now) = (Instant::now(), SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?);
            let random = RandomState::new().hash_one(0).to_string();
            std::thread::sleep(Duration::from_millis(20));
            println!("seen {random}");
            let slept = began.elapsed() >= Duration::from_millis(20);
            let reply: Value = decision::call(&"Go on?")?;
            json!({ "seen": [now.as_secs_f64(), random, random], "slept": slept, "answer": reply["answer"] })
        }
        "reach_out" => json!([
            TcpStream::connect(("127.0.0.1", port)).is_ok(),
            UdpSocket::bind(("127.0.0.1", 0)).is_ok(),
            ("localhost", port).to_socket_addrs().is_ok(),
            std::fs::read(path(0)).is_ok(),
            std::fs::write(path(1), "out").is_ok(),
            std::env::var("PROBE_SECRET").is_ok(),
            std::env::args().next().is_some(),
            std::io::stdin().lines().next().is_some(),
        ]),
        "write" => {
            ["one ", "line\ntwo", "\x1b[31m"].iter().for_each(|part| eprint!("{part}"));
            println!("{}", "€".repeat(50_000));
            Value::Null
        }
        "nap" => {
            std::thread::sleep(Duration::from_secs(600));
            Value::Null
        }
        "chatter" => loop {
            println!("more");
        },
        _ => {
            eprint!("leaving");
            std::process::exit(1)
        }
    })
}
