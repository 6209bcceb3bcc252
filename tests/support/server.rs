//! An HTTP server on loopback that answers as a test tells it to.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Request {
    /// How many came before it.
    pub index: usize,
    /// Such as `GET /orders?id=1`.
    pub line: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
}

pub enum Reply {
    Send {
        status: u16,
        headers: String,
        body: String,
    },
    /// Closes the connection without a word.
    Drop,
    /// Never answers.
    Hang,
}

impl Reply {
    pub fn status(status: u16, body: impl ToString) -> Self {
        Self::Send { status, headers: String::new(), body: body.to_string() }
    }

    pub fn ok(body: impl ToString) -> Self {
        Self::status(200, body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Send { headers, .. } = &mut self {
            *headers += &format!("{name}: {value}\r\n");
        }
        self
    }
}

#[derive(Clone)]
pub struct Server {
    pub url: String,
    seen: Arc<(Mutex<Vec<Request>>, Condvar)>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request, &Server) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (shared, answer) = (server.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (server, answer) = (shared.clone(), answer.clone());
                std::thread::spawn(move || server.serve(stream, &*answer));
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.0.lock().unwrap().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.line).collect()
    }

    /// Blocks until `count` requests have come.
    pub fn wait_for(&self, count: usize) {
        let (seen, arrival) = &*self.seen;
        let waited =
            arrival.wait_timeout_while(seen.lock().unwrap(), Duration::from_secs(60), |seen| seen.len() < count);
        assert!(!waited.unwrap().1.timed_out(), "fewer than {count} requests came");
    }

    fn serve(&self, mut stream: TcpStream, answer: &dyn Fn(&Request, &Self) -> Reply) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some(request) = self.receive(&mut reader)? {
            match answer(&request, self) {
                Reply::Send { status, headers, body } => {
                    stream.write_all(
                        format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n{body}", body.len())
                            .as_bytes(),
                    )?;
                }
                Reply::Drop => break,
                Reply::Hang => drop(io::copy(&mut reader, &mut io::sink())),
            }
        }
        Ok(())
    }

    fn receive(&self, reader: &mut BufReader<TcpStream>) -> io::Result<Option<Request>> {
        let mut head = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let Some(line) = head.next() else { return Ok(None) };
        let headers = head
            .filter_map(|header| header.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())));
        let headers: HashMap<_, _> = headers.collect();
        let mut body = String::new();
        reader
            .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
            .read_to_string(&mut body)?;
        let mut seen = self.seen.0.lock().unwrap();
        let request = Request { index: seen.len(), line: line.trim_end_matches(" HTTP/1.1").to_owned(), headers, body };
        seen.push(request.clone());
        self.seen.1.notify_all();
        Ok(Some(request))
    }
}

impl Server {
    /// The same as [`Self::as_api`], but with no approval given in advance.
    pub fn as_gated_api(&self) -> String {
        self.as_api("").replace(r#", approval_tier = "none""#, "")
    }

    /// A config that binds the probe's tool to this server, with `settings` added to the tool.
    pub fn as_api(&self, settings: &str) -> String {
        format!(
            r#"[tools.api]
            kind = "http"
            base_url = "{}/v1/"
            {settings}
            operations.get = {{ method = "GET", path = "/orders/{{id}}", side_effect_class = "none" }}
            operations.post = {{ method = "POST", path = "/orders", query = ["dry"], approval_tier = "none" }}"#,
            self.url
        )
    }
}
