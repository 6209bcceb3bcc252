//! An ordinary WASI component, which knows nothing of Remit and tries what it is asked to.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use exports::example::toolbox::shapes;

wit_bindgen::generate!({ path: "tool.wit" });

struct Toolbox;

export!(Toolbox);

impl Guest for Toolbox {
    fn get(what: String, path: Option<String>) -> Result<String, String> {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let path = path.unwrap_or_default();
        let tried = match what.as_str() {
            "read" => std::fs::read_to_string(path),
            "write" => std::fs::write(path, "changed").map(|()| what),
            "remove" => std::fs::remove_file(path).map(|()| what),
            "connect" => std::net::TcpStream::connect(path).map(|_| what),
            "dial" => Ok(format!("{:?}", example::toolbox::phone::dial())),
            "env" => Ok(std::env::vars().count().to_string()),
            "count" => Ok(CALLS.fetch_add(1, Ordering::Relaxed).to_string()),
            "allocate" => Ok(black_box(vec![1_u8; 1 << 30]).len().to_string()),
            "sleep" => {
                std::thread::sleep(std::time::Duration::from_secs(600));
                Ok(what)
            }
            _ => panic!("out of cheese"),
        };
        tried.map_err(|error| error.to_string())
    }

    fn post(rounds: u64) -> u64 {
        (0..rounds).map(black_box).count() as u64
    }
}

impl shapes::GuestHandle for Toolbox {}

impl shapes::Guest for Toolbox {
    type Handle = Self;

    fn mirror(part: shapes::Part) -> shapes::Part {
        part
    }

    fn get() -> String {
        "the other".into()
    }

    fn hold() -> shapes::Handle {
        shapes::Handle::new(Self)
    }
}
