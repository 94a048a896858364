//! One MCP server's life: starting it, keeping its tool list, and saying why it is not there.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ClientConfig, Implementation, ProgressNotificationParam, Tool};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService, ServiceError};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceExt};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::base::{http, secrets, text};
use crate::process::{self, ProcessTree};
use crate::settings::project::ServerSpec;

/// How long a prompt waits for a server, counted from the server's start.
const PATIENCE: Duration = Duration::from_secs(5);
/// The same for a server that failed before, which may well fail at every prompt.
const RETRY_PATIENCE: Duration = Duration::from_secs(1);
/// A first `npx` downloads the server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_millis(300);
const MAX_STDERR: usize = 600;

/// Why a server does not run. Each text completes "The MCP server NAME failed: ".
#[derive(Debug, thiserror::Error)]
enum ServerError {
    #[error("it has neither a command nor a url")]
    NothingToStart,
    #[error("the variable {0} is not set")]
    UnsetVariable(String),
    #[error("its settings would give it your Devin key")]
    WouldGetKey,
    #[error(transparent)]
    HeaderName(#[from] reqwest::header::InvalidHeaderName),
    #[error(transparent)]
    HeaderValue(#[from] reqwest::header::InvalidHeaderValue),
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("{0} cannot be run: {1}")]
    Spawn(String, std::io::Error),
    #[error("it has no pipes")]
    NoPipes,
    #[error(transparent)]
    Initialize(#[from] Box<ClientInitializeError>),
    #[error("it did not answer within 2 minutes")]
    NoAnswer,
    #[error(transparent)]
    Request(#[from] Box<ServiceError>),
    #[error("it did not list its tools")]
    NoToolList,
    #[error("it ended with {0}")]
    Ended(ExitStatus),
    #[error("it was stopped")]
    Stopped,
}

#[derive(Clone)]
enum State {
    Starting,
    Ready(Peer<RoleClient>),
    /// The last request over HTTP failed. The server keeps its session, and the next request may well work.
    Unreachable(Peer<RoleClient>),
    Failed(String),
    Disabled,
    Forbidden,
}

pub struct Server {
    pub spec: ServerSpec,
    pub(super) allowed: bool,
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
    state: watch::Sender<State>,
    /// Kept after a crash, so that the cached prefix stands.
    tools: Mutex<Vec<Arc<Tool>>>,
    tools_changed: Notify,
    stderr: Mutex<Vec<u8>>,
    /// Until when a prompt waits for the server to start.
    awaited_until: Instant,
    stop: CancellationToken,
}

struct Listener(Arc<Server>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("cascade-acp", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.0.progress.send(progress);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.tools_changed.notify_one();
    }
}

impl Server {
    pub(super) fn start(
        spec: ServerSpec,
        allowed: bool,
        cwd: &Path,
        tasks: &TaskTracker,
    ) -> Arc<Self> {
        Self::start_with_patience(spec, allowed, cwd, tasks, PATIENCE)
    }

    /// A new connection in place of a failed one over HTTP. `None` for a program, which would only crash again.
    pub(super) fn reconnect(&self, cwd: &Path, tasks: &TaskTracker) -> Option<Arc<Self>> {
        if !self.is_over_http() || !matches!(*self.state.borrow(), State::Failed(_)) {
            return None;
        }
        self.stop();
        let server =
            Self::start_with_patience(self.spec.clone(), self.allowed, cwd, tasks, RETRY_PATIENCE);
        *server.tools.lock() = self.tools();
        Some(server)
    }

    fn start_with_patience(
        spec: ServerSpec,
        allowed: bool,
        cwd: &Path,
        tasks: &TaskTracker,
        patience: Duration,
    ) -> Arc<Self> {
        let state = match allowed {
            _ if spec.disabled => State::Disabled,
            false => State::Forbidden,
            true => State::Starting,
        };
        let runs = matches!(state, State::Starting);
        let (tools, tools_changed, stderr, stop) = Default::default();
        let (state, progress) = (watch::Sender::new(state), broadcast::Sender::new(16));
        let server = Arc::new(Self {
            spec,
            allowed,
            progress,
            state,
            tools,
            tools_changed,
            stderr,
            awaited_until: Instant::now() + patience,
            stop,
        });
        if runs {
            tasks.spawn(
                server.clone().run(
                    server
                        .spec
                        .cwd
                        .as_ref()
                        .map_or_else(|| cwd.to_owned(), |own| cwd.join(own)),
                ),
            );
        }
        server
    }

    pub(super) fn stop(&self) {
        self.stop.cancel();
    }

    pub(super) fn is_over_http(&self) -> bool {
        self.spec.command.is_none()
    }

    /// Notes that a request got no answer, and returns the status.
    pub(super) fn lost(&self) -> String {
        match self.peer() {
            Some(peer) if self.is_over_http() && !peer.is_transport_closed() => {
                self.state.send_replace(State::Unreachable(peer));
            }
            Some(_) => {
                self.state
                    .send_replace(State::Failed("the connection was lost".into()));
            }
            None => {}
        }
        self.status()
    }

    /// Notes that a request got an answer.
    pub(super) fn answered(&self) {
        if let Some(peer) = self.peer() {
            self.state.send_replace(State::Ready(peer));
        }
    }

    pub(super) fn tools(&self) -> Vec<Arc<Tool>> {
        self.tools.lock().clone()
    }

    pub(super) fn peer(&self) -> Option<Peer<RoleClient>> {
        match &*self.state.borrow() {
            State::Ready(peer) | State::Unreachable(peer) => Some(peer.clone()),
            _ => None,
        }
    }

    pub(super) async fn settle(&self) {
        let _ = timeout_at(self.awaited_until, self.settled()).await;
    }

    pub async fn settled(&self) {
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| !matches!(state, State::Starting))
            .await;
    }

    pub fn status(&self) -> String {
        match &*self.state.borrow() {
            State::Starting => "is still starting; its tools join at a later prompt".into(),
            State::Ready(_) => format!("is running, with {} tools", self.tools.lock().len()),
            State::Unreachable(_) => format!(
                "failed: a request was turned away, or the connection was lost. The next call tries again, and \
                 `/mcp restart {}` connects anew",
                self.spec.name
            ),
            State::Failed(cause) => format!(
                "failed: {cause}. `/mcp restart {}` tries again",
                self.spec.name
            ),
            State::Disabled => "is disabled in its settings".into(),
            State::Forbidden => "is not allowed by your team's policy".into(),
        }
    }

    /// What the user should hear without asking.
    pub fn problem(&self) -> Option<String> {
        let is_as_meant = matches!(*self.state.borrow(), State::Ready(_) | State::Disabled);
        (!is_as_meant).then(|| format!("The MCP server {} {}.", self.spec.name, self.status()))
    }

    async fn refresh_tools(&self, peer: &Peer<RoleClient>) -> Result<(), ServerError> {
        if peer
            .peer_info()
            .is_some_and(|info| info.capabilities.tools.is_none())
        {
            self.tools.lock().clear();
            return Ok(());
        }
        let listed = timeout(START_TIMEOUT, peer.list_all_tools())
            .await
            .map_err(|_| ServerError::NoToolList)?;
        let mut tools = listed.map_err(Box::new)?;
        tools.retain(|tool| {
            !self
                .spec
                .disabled_tools
                .iter()
                .any(|name| *name == tool.name)
        });
        *self.tools.lock() = tools.into_iter().map(Arc::new).collect();
        Ok(())
    }

    /// Connects, and keeps the tool list current until the server ends or is stopped. Then it says why in `state`.
    async fn run(self: Arc<Self>, cwd: PathBuf) {
        // These outlive `serve`, so that they are shut down in order however it ends.
        let (mut tree, mut service) = (None, None);
        let serve = async {
            let connected = timeout(START_TIMEOUT, self.connect(&cwd, &mut tree))
                .await
                .map_err(|_| ServerError::NoAnswer)??;
            let peer = service.insert(connected).peer().clone();
            loop {
                self.refresh_tools(&peer).await?;
                self.state.send_replace(State::Ready(peer.clone()));
                tokio::select! {
                    () = self.tools_changed.notified() => {}
                    Some(status) = async { tree.as_mut()?.wait().await.ok() } => {
                        return Err::<(), _>(ServerError::Ended(status));
                    }
                }
            }
        };
        let cause = match self.stop.run_until_cancelled(serve).await {
            Some(Err(error)) => error.to_string(),
            _ => ServerError::Stopped.to_string(),
        };

        if let Some(mut service) = service {
            let _ = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(tree) = tree {
            tree.stop().await;
        }
        let said = text::one_line(&String::from_utf8_lossy(&self.stderr.lock()), MAX_STDERR);
        // A server's address may hold its key.
        let cause = self
            .spec
            .url
            .iter()
            .flat_map(|url| expand(url))
            .fold(cause, |cause, url| cause.replace(&url, "its address"));
        let cause = text::one_line(&cause, 300);
        self.state.send_replace(State::Failed(if said.is_empty() {
            cause
        } else {
            format!("{cause} ({said})")
        }));
    }

    async fn connect(
        self: &Arc<Self>,
        cwd: &Path,
        tree: &mut Option<ProcessTree>,
    ) -> Result<RunningService<RoleClient, Listener>, ServerError> {
        let (spec, listener) = (&self.spec, Listener(self.clone()));
        let Some(program) = &spec.command else {
            let url = expand(spec.url.as_ref().ok_or(ServerError::NothingToStart)?)?;
            let header = |(name, value): (&String, &String)| {
                Ok::<_, ServerError>((name.parse()?, expand(value)?.parse()?))
            };
            let config = StreamableHttpClientTransportConfig::with_uri(&*url)
                .custom_headers(spec.headers.iter().map(header).collect::<Result<_, _>>()?);
            let client = http::client_for(&url).await?.clone();
            return Ok(listener
                .serve(StreamableHttpClientTransport::with_client(client, config))
                .await
                .map_err(Box::new)?);
        };
        let mut command = process::command(expand(program)?, cwd).await;
        for argument in &spec.args {
            command.arg(expand(argument)?);
        }
        for (name, value) in &spec.env {
            command.env(name, expand(value)?);
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let tree = tree.insert(
            ProcessTree::spawn(command)
                .map_err(|error| ServerError::Spawn(program.clone(), error))?,
        );
        tokio::spawn(self.clone().keep_stderr(tree.stderr()));
        Ok(listener
            .serve(
                tree.stdout()
                    .zip(tree.stdin())
                    .ok_or(ServerError::NoPipes)?,
            )
            .await
            .map_err(Box::new)?)
    }

    async fn keep_stderr(self: Arc<Self>, pipe: Option<ChildStderr>) -> Option<()> {
        let (mut pipe, mut buffer) = (pipe?, [0; 4096]);
        loop {
            let count = pipe
                .read(&mut buffer)
                .await
                .ok()
                .filter(|count| *count > 0)?;
            let mut kept = self.stderr.lock();
            kept.extend(&buffer[..count]);
            let surplus = kept.len().saturating_sub(MAX_STDERR);
            kept.drain(..surplus);
        }
    }
}

/// Fills in `${env:NAME}`, and `${NAME}` where that variable is set.
fn expand(template: &str) -> Result<String, ServerError> {
    let (mut out, mut rest) = (String::new(), template);
    while let Some((before, (inner, after))) = rest
        .split_once("${")
        .and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        out += before;
        out += &match inner.strip_prefix("env:") {
            Some(name) => {
                std::env::var(name).map_err(|_| ServerError::UnsetVariable(name.to_owned()))?
            }
            None => std::env::var(inner).unwrap_or_else(|_| format!("${{{inner}}}")),
        };
        rest = after;
    }
    out += rest;
    if secrets::appear_in(&out) {
        Err(ServerError::WouldGetKey)
    } else {
        Ok(out)
    }
}
