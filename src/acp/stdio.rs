//! Lines on stdin and stdout, each with a thread of its own.
//!
//! The reader turns away what the SDK would choke on or echo. The writer sends all that is waiting in one write, and
//! hands out credit for updates, since the SDK's own queues have no bound.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use agent_client_protocol::Lines;
use futures::{Sink, Stream};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use crate::base::{secrets, text};

/// Room for some twenty large screenshots in one prompt.
const MAX_LINE: u64 = 128 << 20;
const MAX_UNWRITTEN_UPDATES: usize = 64;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

enum Outgoing {
    Line(String),
    Flush(oneshot::Sender<()>),
}

pub struct Output {
    queue: mpsc::Sender<Outgoing>,
    credit: Semaphore,
    broken: CancellationToken,
    /// The SDK refuses a request that overtakes the reply to `initialize`, so the reader waits for this.
    awaiting_reply: Mutex<Option<oneshot::Sender<()>>>,
}

impl Output {
    /// Waits until the editor has read enough for one more update.
    pub async fn reserve(&self) {
        if let Ok(permit) = self.credit.acquire().await {
            permit.forget();
        }
    }

    /// From here on nothing waits for an editor that may have stopped reading.
    pub fn stop_waiting(&self) {
        self.credit.close();
    }

    pub async fn broken(&self) {
        self.broken.cancelled().await;
    }

    pub async fn flushed(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.queue.send(Outgoing::Flush(done));
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, flushed).await;
    }

    fn refuse(&self, id: serde_json::Value, code: i32, message: &str) {
        let error = serde_json::json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
        let _ = self.queue.send(Outgoing::Line(error.to_string()));
    }
}

/// `on_initialize` gets the parameters of that request as they were sent.
pub fn open(
    on_initialize: impl Fn(&serde_json::Value) + Send + 'static,
) -> (
    Lines<
        impl Sink<String, Error = io::Error> + Send,
        impl Stream<Item = io::Result<String>> + Send,
    >,
    Arc<Output>,
) {
    let (queue, queued) = mpsc::channel();
    let (credit, broken, awaiting_reply) = (
        Semaphore::new(MAX_UNWRITTEN_UPDATES),
        CancellationToken::new(),
        Mutex::default(),
    );
    let output = Arc::new(Output {
        queue,
        credit,
        broken,
        awaiting_reply,
    });
    let (lines, mut received) = tokio::sync::mpsc::channel(16);
    let (for_reader, for_writer) = (output.clone(), output.clone());
    std::thread::spawn(move || read(&for_reader, &lines, on_initialize));
    std::thread::spawn(move || {
        write(&for_writer, &queued).inspect_err(|_| for_writer.broken.cancel())
    });
    let sink = futures::sink::unfold(output.clone(), async |output, line| {
        // If the writer is gone, `broken` has said so.
        let _ = output.queue.send(Outgoing::Line(line));
        drop(output.awaiting_reply.lock().take());
        Ok(output)
    });
    (
        Lines::new(
            sink,
            futures::stream::poll_fn(move |cx| received.poll_recv(cx).map(|line| line.map(Ok))),
        ),
        output,
    )
}

fn read(
    output: &Output,
    lines: &tokio::sync::mpsc::Sender<String>,
    on_initialize: impl Fn(&serde_json::Value),
) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut bytes = Vec::new();
        if stdin
            .by_ref()
            .take(MAX_LINE)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            return Ok(());
        }
        if bytes.len() as u64 == MAX_LINE && !bytes.ends_with(b"\n") {
            stdin.skip_until(b'\n')?;
            output.refuse(
                id_near_start(&bytes).unwrap_or_default(),
                INVALID_REQUEST,
                "The message is larger than 128 MiB.",
            );
            continue;
        }
        let line = text::decode(bytes.trim_ascii());
        if line.is_empty() {
            continue;
        }
        // A full parse, since skipping accepts some text that the SDK's parse would not.
        let message = match serde_json::from_str::<serde_json::Value>(&line) {
            Ok(message) => message,
            Err(error) => {
                output.refuse(
                    id_near_start(&bytes).unwrap_or_default(),
                    PARSE_ERROR,
                    &format!("The line is not valid JSON: {error}."),
                );
                continue;
            }
        };
        let is_initialize = message["method"] == "initialize" && !message["id"].is_null();
        let line = if is_initialize {
            on_initialize(&message["params"]);
            keeping_capabilities(message)
        } else {
            // It may be large, and the line is about to be copied.
            drop(message);
            line.into_owned()
        };
        let (replied, reply) = oneshot::channel();
        *output.awaiting_reply.lock() = is_initialize.then_some(replied);
        if lines.blocking_send(line).is_err() {
            return Ok(());
        }
        let _ = reply.blocking_recv();
    }
}

/// The SDK drops the `clientCapabilities` of a client that offers a newer version. The answer is version 1 either way,
/// so such a request is passed on as one for version 1.
fn keeping_capabilities(mut initialize: serde_json::Value) -> String {
    let params = &initialize["params"];
    let is_newer = params["protocolVersion"]
        .as_u64()
        .is_some_and(|version| version > 1);
    let has_capabilities = params["clientCapabilities"]
        .as_object()
        .is_some_and(|offered| !offered.is_empty());
    if is_newer && has_capabilities {
        initialize["params"]["protocolVersion"] = 1.into();
    }
    initialize.to_string()
}

/// The id of a request that cannot be parsed whole, so that its sender is not left waiting.
fn id_near_start(line: &[u8]) -> Option<serde_json::Value> {
    let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
    let own_fields = start
        .split("\"params\"")
        .next()
        .filter(|fields| fields.contains("\"method\""))?;
    let value = own_fields
        .split_once("\"id\"")?
        .1
        .trim_start()
        .strip_prefix(':')?;
    serde_json::Deserializer::from_str(value)
        .into_iter()
        .next()?
        .ok()
}

fn write(output: &Output, queued: &mpsc::Receiver<Outgoing>) -> io::Result<()> {
    const MAX_BATCH: usize = 64 << 10;
    let mut stdout = io::BufWriter::with_capacity(MAX_BATCH, io::stdout().lock());
    while let Ok(first) = queued.recv() {
        for outgoing in [first].into_iter().chain(queued.try_iter()) {
            match outgoing {
                Outgoing::Line(mut line) => {
                    line.push('\n');
                    stdout.write_all(secrets::scrub(&line).as_bytes())?;
                    output.credit.add_permits(
                        text::head(&line, 64)
                            .contains("\"method\":\"session/update\"")
                            .into(),
                    );
                }
                Outgoing::Flush(_done) => stdout.flush()?,
            }
        }
        stdout.flush()?;
    }
    Ok(())
}
