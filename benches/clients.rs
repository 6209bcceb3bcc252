//! Clients that each send one request after another. They share the cores with the server, so they do as little as they can.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// In a request, this becomes other text of the same length each time that it is sent.
pub const UNIQUE: &str = "-UNIQUE-UNIQUE-X";

/// A `POST`, and what each answer to it must hold.
#[derive(Clone)]
pub struct Request {
    address: String,
    bytes: Arc<str>,
    expected: &'static str,
}

pub struct Connection(BufReader<TcpStream>);

/// How a load went, in seconds.
pub struct Timing {
    pub runs: usize,
    /// From one answer to the next, over all clients.
    pub pace: f64,
    pub median: f64,
}

impl Request {
    pub fn new(address: &str, path: &str, token: &str, body: &serde_json::Value, expected: &'static str) -> Self {
        let body = body.to_string();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json"
        );
        Self {
            address: address.into(),
            bytes: format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into(),
            expected,
        }
    }

    pub fn with_header(self, line: &str) -> Self {
        Self { bytes: self.bytes.replacen("\r\n", &format!("\r\n{line}\r\n"), 1).into(), ..self }
    }

    pub async fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(&self.address).await?;
        Ok(stream.set_nodelay(true).map(|()| Connection(BufReader::new(stream)))?)
    }

    /// The body of the answer, whatever it holds.
    pub async fn ask(&self, Connection(stream): &mut Connection) -> Result<String> {
        let fresh =
            self.bytes.contains(UNIQUE).then(|| self.bytes.replace(UNIQUE, &format!("{:016x}", rand::random::<u64>())));
        stream.write_all(fresh.as_deref().unwrap_or(&self.bytes).as_bytes()).await?;
        let mut head = String::new();
        while stream.read_line(&mut head).await? > "\r\n".len() {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .with_context(|| format!("no length in `{head}`"))?;
        let mut body = vec![0; length.parse()?];
        stream.read_exact(&mut body).await?;
        Ok(String::from_utf8(body)?)
    }

    /// The seconds that a proper answer takes.
    pub async fn time(&self, connection: &mut Connection) -> Result<f64> {
        let (began, body) = (Instant::now(), self.ask(connection).await?);
        ensure!(body.contains(self.expected), "expected {} in {body}", self.expected);
        Ok(began.elapsed().as_secs_f64())
    }
}

/// Has `clients` clients for each of `requests` send it for as long as `goes_on`, which is given how often they have.
pub async fn load(
    requests: &[Request],
    clients: usize,
    goes_on: impl Fn(usize) -> bool + Clone + Send + 'static,
) -> Result<Timing> {
    let (began, mut set) = (Instant::now(), JoinSet::new());
    for request in requests.iter().flat_map(|request| std::iter::repeat_n(request.clone(), clients)) {
        let goes_on = goes_on.clone();
        set.spawn(async move {
            let (mut connection, mut times) = (request.connect().await?, Vec::new());
            while goes_on(times.len()) {
                times.push(request.time(&mut connection).await?);
            }
            anyhow::Ok(times)
        });
    }
    let mut times = set.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let pace = began.elapsed().as_secs_f64() / times.len() as f64;
    times.sort_by(f64::total_cmp);
    Ok(Timing { runs: times.len(), pace, median: times[times.len() / 2] })
}

/// The same, for one round.
pub async fn round(requests: &[Request], clients: usize) -> Result<Timing> {
    let end = Instant::now() + Duration::from_secs(3);
    load(requests, clients, move |_| Instant::now() < end).await
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
