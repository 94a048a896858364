//! A mock Cascade: a real HTTP server on loopback that answers from a script and refuses what Cascade refuses.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use base64::Engine;
use futures::StreamExt;
use parking_lot::{Mutex, MutexGuard};
use prost::Message;
use serde_json::{Value, json};

use super::reply::{End, Reply};
use super::wire::*;
use super::{refusals, roster};

type Step = Box<dyn FnOnce(&ChatRequest) -> Reply + Send>;

/// A new JWT that is good for `seconds`.
pub fn jwt(seconds: i64) -> String {
    let part = |value: Value| base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let claims =
        json!({ "exp": jiff::Timestamp::now().as_second() + seconds, "jti": uuid::Uuid::new_v4() });
    format!("{}.{}.c2ln", part(json!({ "alg": "none" })), part(claims))
}

pub struct State {
    pub token: String,
    pub jwts: Vec<String>,
    pub jwt_seconds: i64,
    pub roster: Vec<ModelRow>,
    /// `None` makes the call fail.
    pub team: Option<TeamReply>,
    pub plan: PlanStatus,
    /// `None` makes the call fail.
    pub plan_info: Option<PlanInfo>,
    pub chat_host: String,
    pub latency: Duration,
    /// Answers when the script is empty, and every request that offers no tools.
    pub otherwise: Box<dyn FnMut(&ChatRequest) -> Reply + Send>,
    /// Web pages by path: a status, one header, and a body.
    pub pages: HashMap<&'static str, (u16, (&'static str, String), String)>,
    pub script: VecDeque<Step>,

    pub methods: Vec<String>,
    pub requests: VecDeque<ChatRequest>,
    pub kept_requests: usize,
    /// When each chat request came, and when its answer was ready.
    pub times: Vec<(Instant, Instant)>,
    pub exchange: Value,
    pub refused: Vec<String>,
}

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Mock {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State {
            token: jwt(86_400),
            jwts: Vec::new(),
            jwt_seconds: 1440,
            roster: roster::usual(),
            team: Some(TeamReply {
                allow_mcp_servers: true,
                cascade_web_search_enabled: true,
                ..Default::default()
            }),
            plan: PlanStatus {
                daily_quota_remaining_percent: 73,
                daily_quota_reset_at_unix: 2_000_000_000,
                ..Default::default()
            },
            plan_info: Some(PlanInfo {
                plan_name: "Pro".into(),
                ..Default::default()
            }),
            chat_host: String::new(),
            latency: Duration::ZERO,
            otherwise: Box::new(|_| Reply::saying("Done.")),
            pages: HashMap::new(),
            script: VecDeque::new(),
            methods: Vec::new(),
            requests: VecDeque::new(),
            kept_requests: usize::MAX,
            times: Vec::new(),
            exchange: Value::Null,
            refused: Vec::new(),
        }));
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (_stop, stopped) = tokio::sync::oneshot::channel();
        let shared = state.clone();
        let app = axum::Router::new().fallback(async move |uri: Uri, body: Bytes| {
            let (arrived, latency) = (Instant::now(), shared.lock().latency);
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            shared.lock().serve(uri.path(), &body, arrived)
        });
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener)
                .unwrap()
                .tap_io(|socket| drop(socket.set_nodelay(true)));
            let server = axum::serve(
                listener,
                app.layer(axum::extract::DefaultBodyLimit::disable()),
            );
            futures::future::select(server.into_future(), stopped).await;
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(serve);
        });
        Self { url, state, _stop }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn key(&self) -> String {
        self.state().key()
    }

    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        replies.into_iter().for_each(|reply| self.step(|_| reply));
    }

    pub fn step(&self, step: impl FnOnce(&ChatRequest) -> Reply + Send + 'static) {
        self.state().script.push_back(Box::new(step));
    }

    /// Makes the account a team's, and changes its policy.
    pub fn team(&self, change: impl FnOnce(&mut TeamReply)) {
        let mut state = self.state();
        state.plan_info.as_mut().unwrap().is_teams = true;
        change(state.team.as_mut().unwrap());
    }

    /// The chat requests that were neither summaries nor side questions.
    pub fn rounds(&self) -> Vec<ChatRequest> {
        self.state()
            .requests
            .iter()
            .filter(|request| is_round(request))
            .cloned()
            .collect()
    }

    pub fn last_round(&self) -> ChatRequest {
        let state = self.state();
        let last = state.requests.iter().rfind(|request| is_round(request));
        last.unwrap_or_else(|| panic!("no round was sent; the calls were {:?}", state.methods))
            .clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.state()
            .methods
            .iter()
            .filter(|called| *called == method)
            .count()
    }
}

fn refusal(status: u16, code: &str, message: &str) -> Response {
    (
        StatusCode::from_u16(status).unwrap(),
        json!({ "code": code, "message": message }).to_string(),
    )
        .into_response()
}

impl State {
    fn key(&self) -> String {
        format!("devin-session-token${}", self.token)
    }

    fn serve(&mut self, path: &str, body: &[u8], arrived: Instant) -> Response {
        let method = path.rsplit('/').next().unwrap_or_default();
        self.methods.push(method.to_owned());
        if let Some((status, header, page)) = self.pages.get(path).cloned() {
            return (StatusCode::from_u16(status).unwrap(), [header], page).into_response();
        }
        match method {
            "GetChatMessage" => self.chat(body, arrived),
            "mcp" => super::http_mcp::answer(body),
            "token" => {
                self.exchange = serde_json::from_slice(body).unwrap_or_default();
                let granted = self.exchange["code"] == "the-right-code-0123456789";
                if granted {
                    json!({ "token": self.token }).to_string().into_response()
                } else {
                    refusal(400, "", "Invalid code")
                }
            }
            _ if !path.contains("/exa.") => StatusCode::NOT_FOUND.into_response(),
            _ if AccountRequest::decode(body)
                .ok()
                .and_then(|request| request.metadata)
                .is_none_or(|sent| sent.api_key != self.key()) =>
            {
                refusal(401, "unauthenticated", "invalid api key")
            }
            _ => match self.unary(method, body) {
                Some(reply) => ([("content-type", "application/proto")], reply).into_response(),
                None => refusal(503, "unavailable", "not now"),
            },
        }
    }

    fn unary(&mut self, method: &str, body: &[u8]) -> Option<Vec<u8>> {
        Some(match method {
            "GetUserJwt" => {
                self.jwts.push(jwt(self.jwt_seconds));
                UserJwt {
                    user_jwt: self.jwts.last()?.clone(),
                    custom_api_server_url: self.chat_host.clone(),
                }
                .encode_to_vec()
            }
            "GetCliModelConfigs" => {
                let default = DefaultModel {
                    model_uid: roster::DEFAULT_UID.into(),
                };
                RosterReply {
                    rows: self.roster.clone(),
                    default_override_model_config: Some(default),
                }
                .encode_to_vec()
            }
            "GetCliTeamSettings" => {
                let mut team = self.team.clone()?;
                // A single user's reply lists every model.
                if self.plan_info.as_ref().is_some_and(|plan| !plan.is_teams) {
                    team.allowed_model_uids = self
                        .roster
                        .iter()
                        .map(|row| row.model_uid.clone())
                        .collect();
                }
                team.encode_to_vec()
            }
            "GetUserStatus" => {
                let user = UserStatus {
                    email: "dev@example.com".into(),
                    plan_status: Some(self.plan.clone()),
                    ..Default::default()
                };
                StatusReply {
                    user_status: Some(user),
                    plan_info: Some(self.plan_info.clone()?),
                }
                .encode_to_vec()
            }
            "AssignModel" => AssignReply {
                assignment: Some(Assignment {
                    assignment_jwt: jwt(900),
                    model_uid: "gemini-3-high".into(),
                }),
            }
            .encode_to_vec(),
            "GetWebSearchResults" => {
                let title = format!("About {}", SearchRequest::decode(body).ok()?.query);
                SearchReply {
                    results: vec![SearchHit {
                        url: "https://example.com/hit".into(),
                        title,
                        ..Default::default()
                    }],
                    ..Default::default()
                }
                .encode_to_vec()
            }
            _ => return None,
        })
    }

    fn chat(&mut self, body: &[u8], arrived: Instant) -> Response {
        let mut plain = Vec::new();
        assert_eq!(
            body[..5],
            super::envelope(1, &body[5..])[..5],
            "the body is not one gzip envelope"
        );
        flate2::read::GzDecoder::new(&body[5..])
            .read_to_end(&mut plain)
            .unwrap();
        let request = ChatRequest::decode(&*plain).unwrap();
        let sent = request.metadata.clone().unwrap_or_default();
        let reply = if sent.api_key != self.key() || !self.jwts.contains(&sent.user_jwt) {
            Reply::failing("unauthenticated", "the user JWT has expired")
        } else if let Err(why) = refusals::check(&request, &self.roster).and(
            if plain.len() > 32 << 20 || body.len() > 10 << 20 {
                Err("over 32 MiB, or over 10 MiB on the wire".into())
            } else {
                Ok(())
            },
        ) {
            self.refused.push(why);
            Reply::failing("invalid_argument", "an internal error occurred")
        } else {
            match self.script.pop_front_if(|_| is_round(&request)) {
                Some(step) => step(&request),
                None => (self.otherwise)(&request),
            }
        };
        if self.requests.len() == self.kept_requests {
            self.requests.pop_front();
        }
        self.requests.push_back(request);
        let body = match reply.end.clone() {
            End::Http(status, page) => {
                return (StatusCode::from_u16(status).unwrap(), page).into_response();
            }
            End::Hang => Body::from_stream(
                futures::stream::iter([Ok::<_, Infallible>(reply.bytes)])
                    .chain(futures::stream::pending()),
            ),
            _ => Body::from(reply.body(plain.len())),
        };
        self.times.push((arrived, Instant::now()));
        ([("content-type", "application/connect+proto")], body).into_response()
    }
}

pub fn is_round(request: &ChatRequest) -> bool {
    let is_aside = request
        .messages
        .last()
        .is_some_and(|message| message.prompt.starts_with("<side-request>"));
    !request.tools.is_empty() && !is_aside
}
