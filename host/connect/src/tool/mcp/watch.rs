//! Stands between a server and the protocol library, and cuts off a server that talks without end.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll, ready};

use rmcp::RoleClient;
use rmcp::model::{CallToolResult, JsonRpcMessage, RequestId, ServerNotification, ServerResult};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncRead, ReadBuf};

/// What a server may send between one request and the next, besides its replies.
const CHATTER_BYTES: i64 = 16 << 20;
const NOTIFICATIONS: i64 = 100_000;
/// A request must be answered, so it counts as this many notifications.
const REQUEST_WEIGHT: i64 = 1000;

/// What is known of one connection.
#[derive(Default)]
pub(super) struct Watch {
    /// Whether its list of tools must be read again before it is called.
    pub is_stale: AtomicBool,
    /// Why it has ended.
    pub end: OnceLock<&'static str>,
    /// The most bytes that its replies to the calls under way can take.
    pub expected: AtomicI64,
    bytes_left: AtomicI64,
    messages_left: AtomicI64,
    /// Whether the last read of its pipe ended in the middle of a line.
    is_mid_line: AtomicBool,
    /// A reply that was taken from the pipe, on its way past the library's parser.
    reply: Mutex<Option<ToolReply>>,
}

/// The library finds what a reply is by copying it and trying sixteen other types first, which takes longer than
/// the gate does. So one that comes whole in one read is tried as this.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolReply {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    id: RequestId,
    result: CallToolResult,
}

impl Watch {
    fn reply(&self) -> MutexGuard<'_, Option<ToolReply>> {
        self.reply.lock().expect("nothing panics under this lock")
    }

    async fn next(&self, transport: &mut impl Transport<RoleClient>) -> Option<RxJsonRpcMessage<RoleClient>> {
        let mut parsed = pin!(transport.receive());
        poll_fn(|context| match (parsed.as_mut().poll(context), self.reply().take()) {
            (_, Some(ToolReply { id, result, .. })) => {
                Poll::Ready(Some(JsonRpcMessage::response(ServerResult::CallToolResult(result), id)))
            }
            (polled, None) => polled,
        })
        .await
    }

    /// Counts `amount` against `left`, and says whether the server may go on.
    fn spend(&self, left: &AtomicI64, amount: i64) -> bool {
        let may_go_on = left.fetch_sub(amount, Relaxed) >= amount;
        if !may_go_on {
            self.end.get_or_init(|| "the server was cut off for sending too much that nobody asked for");
        }
        may_go_on
    }
}

/// A transport or a pipe, under a [`Watch`].
pub(super) struct Watched<T>(pub T, pub Arc<Watch>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let (JsonRpcMessage::Request(_), watch) = (&message, &self.1) {
            watch.bytes_left.store(CHATTER_BYTES.saturating_add(watch.expected.load(Relaxed)), Relaxed);
            watch.messages_left.store(NOTIFICATIONS, Relaxed);
        }
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        let Self(transport, watch) = self;
        while let Some(message) = watch.next(transport).await {
            match &message {
                // The library would spawn a task for each, and only one is of any use here.
                JsonRpcMessage::Notification(said) if watch.spend(&watch.messages_left, 1) => {
                    let has_changed = matches!(said.notification, ServerNotification::ToolListChangedNotification(_));
                    watch.is_stale.fetch_or(has_changed, Relaxed);
                }
                JsonRpcMessage::Notification(_) => break,
                JsonRpcMessage::Request(_) if !watch.spend(&watch.messages_left, REQUEST_WEIGHT) => break,
                _ => return watch.spend(&watch.messages_left, 1).then_some(message),
            }
        }
        watch.end.get_or_init(|| "the server has gone");
        None
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.0.close()
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        let (watch, read) = (&self.1, &buffer.filled()[before..]);
        let is_cut_off = !watch.spend(&watch.bytes_left, read.len() as i64);
        let ends_line = read.ends_with(b"\n");
        let is_whole = !watch.is_mid_line.swap(!ends_line, Relaxed) && ends_line;
        if is_cut_off {
            // Which reads as the end of the stream.
            buffer.set_filled(before);
        } else if is_whole && let Ok(reply) = serde_json::from_slice(read) {
            *watch.reply() = Some(reply);
            buffer.set_filled(before);
            // `Watch::next` is what polls this, and returns at once.
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}
