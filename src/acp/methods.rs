//! The methods that an editor can call.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::v1::{ConnectionTo, Responder, schema as acp};
use agent_client_protocol::{Client, Error, ErrorCode, RequestCancellation, UntypedMessage};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::abilities::Abilities;
use super::desktop::{self, Desktop};
use super::editor::Editor;
use super::errors::invalid;
use super::shapes;
use super::stdio::Output;
use crate::base::{disk, text};
use crate::cascade::account::Route;
use crate::conversation::host::Setting;
use crate::conversation::store::{self, SessionId};
use crate::session::{self, Session, SessionManager};
use crate::settings::config::Config;

const PAGE_SIZE: usize = 50;
/// How long the end waits for turns to close their calls and for children to stop. After it they are killed.
const SHUTDOWN: Duration = Duration::from_millis(2500);
/// How long requests that came before the end of input get to be answered.
const LAST_ANSWERS: Duration = Duration::from_millis(200);

pub struct Methods {
    manager: Arc<SessionManager>,
    output: Arc<Output>,
    /// From the newest `initialize`.
    abilities: Mutex<Abilities>,
    /// Only while the editor is Devin Desktop, and its extensions are on.
    desktop: Mutex<Option<Arc<Desktop>>>,
    requests: TaskTracker,
}

/// One request on its way.
struct Incoming {
    params: Value,
    connection: ConnectionTo<Client>,
    cancellation: RequestCancellation,
    /// For a prompt, its session's token.
    prompt_token: Option<CancellationToken>,
    /// A session whose updates may start once the editor has the response.
    opened: Option<Arc<Session>>,
}

impl Incoming {
    fn params<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let params = if self.params.is_null() {
            json!({})
        } else {
            self.params.take()
        };
        serde_json::from_value(params)
            .map_err(|error| invalid(format!("The parameters are not valid: {error}")))
    }
}

fn reply(response: impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(response).map_err(Error::into_internal_error)
}

fn id_of(id: &acp::SessionId) -> Result<SessionId, session::Error> {
    Ok(id.0.parse().map_err(|_| store::Error::Missing)?)
}

impl Methods {
    pub fn new(manager: Arc<SessionManager>, output: Arc<Output>) -> Self {
        Self {
            manager,
            output,
            abilities: Mutex::default(),
            desktop: Mutex::default(),
            requests: TaskTracker::new(),
        }
    }

    fn session_in(&self, params: &Value) -> Option<Arc<Session>> {
        self.manager
            .get(params["sessionId"].as_str()?.parse().ok()?)
            .ok()
    }

    pub fn notified(&self, notification: UntypedMessage) {
        if let Some(desktop) = self.desktop() {
            desktop.notified(&notification);
        }
        if notification.method == "session/cancel"
            && let Some(session) = self.session_in(&notification.params)
        {
            session.cancel();
        }
    }

    pub fn start(
        self: &Arc<Self>,
        request: UntypedMessage,
        responder: Responder,
        connection: ConnectionTo<Client>,
    ) {
        let UntypedMessage { method, params } = request;
        // Taken before the task starts, so that a cancel right behind this prompt reaches it.
        let prompt_token = match self.session_in(&params) {
            Some(session) if method == "session/prompt" => Some(session.cancellation()),
            _ => None,
        };
        let mut incoming = Incoming {
            params,
            connection,
            cancellation: responder.cancellation(),
            prompt_token,
            opened: None,
        };
        let methods = self.clone();
        self.requests.spawn(async move {
            let result = Box::pin(methods.answer(&method, &mut incoming)).await;
            tracing::debug!(
                method = text::head(&method, 64),
                ok = result.is_ok(),
                "request"
            );
            if responder.respond_with_result(result).is_ok()
                && let Some(session) = incoming.opened
            {
                session.prefetch();
            }
        });
    }

    pub async fn finish(&self) {
        self.requests.close();
        let _ = tokio::time::timeout(SHUTDOWN, self.manager.close_all()).await;
        let _ = tokio::time::timeout(LAST_ANSWERS, self.requests.wait()).await;
    }

    async fn answer(&self, method: &str, incoming: &mut Incoming) -> Result<Value, Error> {
        let manager = &self.manager;
        match method {
            "initialize" => self.initialize(incoming).await,
            "authenticate" => self.authenticate(incoming).await,
            "logout" => manager
                .account
                .sign_out()
                .await
                .map(|_| json!({}))
                .map_err(|why| session::Error::Failed(why.to_string()).into()),
            "session/new" => {
                let acp::NewSessionRequest {
                    cwd,
                    additional_directories,
                    mcp_servers,
                    system_prompt,
                    ..
                } = incoming.params()?;
                let (id, options) = (
                    SessionId::mint(),
                    shapes::session_options(
                        cwd,
                        additional_directories,
                        mcp_servers,
                        system_prompt,
                    )?,
                );
                let session = incoming.opened.insert(
                    manager
                        .create(id, options, self.editor(id, &incoming.connection))
                        .await?,
                );
                reply(
                    acp::NewSessionResponse::new(id.to_string())
                        .config_options(shapes::options(&session.options.current())),
                )
            }
            "session/load" => {
                let (session, entries) = self.open(incoming).await?;
                session.replay(&entries).await;
                reply(
                    acp::LoadSessionResponse::new()
                        .config_options(shapes::options(&session.options.current())),
                )
            }
            "session/resume" => {
                let (session, _) = self.open(incoming).await?;
                reply(
                    acp::ResumeSessionResponse::new()
                        .config_options(shapes::options(&session.options.current())),
                )
            }
            "session/list" => self.list(incoming.params()?).await,
            "session/close" => {
                manager
                    .close(id_of(
                        &incoming.params::<acp::CloseSessionRequest>()?.session_id,
                    )?)
                    .await;
                Ok(json!({}))
            }
            "session/delete" => {
                if let Ok(id) = id_of(&incoming.params::<acp::DeleteSessionRequest>()?.session_id) {
                    manager.delete(id).await?;
                }
                Ok(json!({}))
            }
            "session/set_config_option" => self.set_option(incoming.params()?).await,
            "session/prompt" => self.prompt(incoming).await,
            "_session/steering" => {
                let acp::PromptRequest {
                    session_id, prompt, ..
                } = incoming.params()?;
                let injected = manager
                    .get(id_of(&session_id)?)?
                    .steer(shapes::input(prompt))
                    .await
                    .is_some();
                Ok(json!({ "outcome": if injected { "injected" } else { "promptRequired" } }))
            }
            _ if self.desktop().is_some()
                && let Some(method) = desktop::Method::named(method) =>
            {
                let id = incoming.params["sessionId"].as_str().unwrap_or_default();
                let id = id_of(&id.to_owned().into())?;
                desktop::answer(method, id, &incoming.params, manager, &incoming.connection).await
            }
            _ => Err(Error::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("There is no method {}.", text::one_line(method, 100)),
            )),
        }
    }

    fn editor(&self, id: SessionId, connection: &ConnectionTo<Client>) -> Arc<Editor> {
        Arc::new(Editor::new(
            id,
            connection.clone(),
            self.output.clone(),
            *self.abilities.lock(),
        ))
    }

    async fn initialize(&self, incoming: &mut Incoming) -> Result<Value, Error> {
        let dirs = self.manager.account.dirs.clone();
        let request: acp::InitializeRequest = incoming.params()?;
        let abilities = Abilities::of(&request);
        *self.abilities.lock() = abilities;

        let mut response = shapes::initialized(&abilities);
        let mut desktop = Desktop::of(&request);
        if desktop.is_some()
            && !disk::blocking(move || Config::load(&dirs).desktop_extensions).await
        {
            desktop = None;
        }
        response.agent_capabilities.meta = desktop.as_ref().map(Desktop::flags);
        *self.desktop.lock() = desktop.map(Arc::new);
        reply(response)
    }

    fn desktop(&self) -> Option<Arc<Desktop>> {
        self.desktop.lock().clone()
    }

    /// For `session/load` and `session/resume`, whose parameters differ only in that the second may leave out servers.
    async fn open(
        &self,
        incoming: &mut Incoming,
    ) -> Result<(Arc<Session>, Vec<crate::conversation::transcript::Entry>), Error> {
        let acp::ResumeSessionRequest {
            session_id,
            cwd,
            additional_directories,
            mcp_servers,
            system_prompt,
            ..
        } = incoming.params()?;
        let options =
            shapes::session_options(cwd, additional_directories, mcp_servers, system_prompt)?;
        let id = id_of(&session_id)?;
        let (session, entries) = self
            .manager
            .open(id, options, self.editor(id, &incoming.connection))
            .await?;
        Ok((incoming.opened.insert(session).clone(), entries))
    }

    async fn prompt(&self, incoming: &mut Incoming) -> Result<Value, Error> {
        let acp::PromptRequest {
            session_id, prompt, ..
        } = incoming.params()?;
        let session = self.manager.get(id_of(&session_id)?)?;
        let cancel = incoming
            .prompt_token
            .take()
            .unwrap_or_else(|| session.cancellation());
        let mut input = shapes::input(prompt);

        let desktop = self.desktop();
        if let Some(desktop) = &desktop {
            input.0.push(desktop.open_files());
            if let Some(running) = session.steer(input.clone()).await {
                return reply(acp::PromptResponse::new(shapes::stop_reason(
                    running.wait().await,
                )));
            }
        }

        let mut turn = std::pin::pin!(session.prompt(input, &cancel));
        let answered = tokio::select! {
            biased;
            answered = &mut turn => answered,
            () = incoming.cancellation.cancelled() => {
                cancel.cancel();
                turn.await
            }
        };
        let step = answered.as_ref().ok().and_then(|answered| answered.step);
        let meta =
            desktop.and_then(|desktop| desktop.prompt_ended(&session, &incoming.connection, step));
        reply(acp::PromptResponse::new(shapes::stop_reason(answered?.stop)).meta(meta))
    }

    async fn set_option(
        &self,
        request: acp::SetSessionConfigOptionRequest,
    ) -> Result<Value, Error> {
        let session = self.manager.get(id_of(&request.session_id)?)?;
        let setting = request
            .config_id
            .0
            .parse()
            .map_err(|_| invalid(format!("There is no option {}.", request.config_id)))?;
        session
            .options
            .set(
                setting,
                &request
                    .value
                    .as_value_id()
                    .ok_or_else(|| invalid("The value must be one of the option's choices."))?
                    .0,
            )
            .await?;
        if setting != Setting::Mode {
            session.options.remember_model().await;
        }
        reply(acp::SetSessionConfigOptionResponse::new(shapes::options(
            &session.options.current(),
        )))
    }

    async fn list(&self, request: acp::ListSessionsRequest) -> Result<Value, Error> {
        let parse = |cursor: &str| {
            cursor
                .split_once(' ')
                .and_then(|(time, id)| Some((time.parse().ok()?, id.parse().ok()?)))
        };
        let cursor = request
            .cursor
            .map(|cursor| parse(&cursor).ok_or_else(|| invalid("The cursor is not valid.")))
            .transpose()?;
        let names_folders = request.cwd.is_none() && self.abilities.lock().is_zed;
        let sessions = self.manager.account.dirs.sessions();
        let mut page = disk::blocking(move || {
            store::list(&sessions, request.cwd.as_deref(), cursor, PAGE_SIZE + 1)
        })
        .await;
        let has_more = page.len() > PAGE_SIZE;
        page.truncate(PAGE_SIZE);
        let next = match page.last() {
            Some(last) if has_more => Some(format!("{} {}", last.updated, last.id)),
            _ => None,
        };
        reply(
            acp::ListSessionsResponse::new(
                page.into_iter()
                    .map(|listing| shapes::session_info(listing, names_folders))
                    .collect(),
            )
            .next_cursor(next),
        )
    }

    async fn authenticate(&self, incoming: &mut Incoming) -> Result<Value, Error> {
        let request: acp::AuthenticateRequest = incoming.params()?;
        let account = &self.manager.account;
        match &*request.method_id.0 {
            shapes::BROWSER_SIGN_IN => {
                let attempt = account
                    .begin_login(Route::Callback, crate::process::open_browser)
                    .await
                    .map_err(|why| session::Error::Failed(why.to_string()))?;
                // There is no session to show it in, and editors show an agent's stderr.
                let _ = std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("Sign in at {}\n", attempt.address).as_bytes(),
                );
                incoming
                    .cancellation
                    .run_until_cancelled(async {
                        Ok(attempt
                            .ended()
                            .await
                            .map_err(|why| session::Error::SignedOut(why.to_string()))?)
                    })
                    .await?;
            }
            // The editor has run the terminal command itself.
            shapes::TERMINAL_SIGN_IN => {}
            other => return Err(invalid(format!("There is no sign-in method {other}."))),
        }
        account
            .reload()
            .await
            .client
            .map_err(session::Error::from)?
            .prefetch();
        Ok(json!({}))
    }
}
