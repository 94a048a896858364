//! Cascade's calls, in our own types. No other module sees a protobuf message.

pub mod account;
mod answer;
pub mod chat;
pub mod connect;
mod error;
mod family;
mod gemini;
mod messages;
mod placing;
mod plan;
mod request;
mod roster;
mod schema;
mod team;

#[allow(
    clippy::all,
    clippy::pedantic,
    unused_qualifications,
    reason = "generated"
)]
mod wire {
    include!(concat!(env!("OUT_DIR"), "/cascade.rs"));
}

use std::path::PathBuf;

pub use answer::{AnswerStream, Delta, Finish};
pub use error::{Error, ErrorKind};
pub use messages::tool_name;
pub use plan::Plan;
use prost::Message;
pub use request::{Encoder, Request, Signing, Target};
pub use roster::{Model, Roster, Selected, Variant};
use uuid::Uuid;

use crate::base::secrets::Secret;
use crate::settings::team::Team;
use connect::Endpoint;

const AUTH: &str = "exa.auth_pb.AuthService";
const API: &str = "exa.api_server_pb.ApiServerService";
const SEATS: &str = "exa.seat_management_pb.SeatManagementService";
const MODEL_DISPLAYS: [i32; 5] = [3, 4, 6, 7, 8];
const SEARCH_RESULTS: u32 = 8;

/// One account at one server.
#[derive(Clone, PartialEq)]
pub struct Client {
    pub base: Endpoint,
    pub key: Secret,
    pub version: String,
    /// Where to keep a copy of each chat request, if the user asked for that.
    pub keep_requests: Option<PathBuf>,
}

/// The short-lived token that chat needs, and the host that it is for.
#[derive(Clone)]
pub struct UserJwt {
    pub jwt: Secret,
    pub host: Endpoint,
}

/// The model that a router chose for one prompt.
#[derive(Clone)]
pub struct Assignment {
    pub uid: String,
    jwt: Secret,
}

pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub summary: String,
}

impl Client {
    /// How requests name their client. The server serves models by this, and there is only the one identity.
    fn identity(&self) -> wire::Metadata {
        wire::Metadata {
            ide_name: "devin-cli".into(),
            ide_type: "chisel".into(),
            extension_name: "chisel".into(),
            ide_version: self.version.clone(),
            extension_version: self.version.clone(),
            locale: "en".into(),
            os: if cfg!(target_os = "macos") {
                "darwin"
            } else {
                std::env::consts::OS
            }
            .into(),
            ..Default::default()
        }
    }

    fn metadata(&self, jwt: Option<&UserJwt>) -> wire::Metadata {
        let user_jwt = jwt
            .map(|jwt| jwt.jwt.expose().to_owned())
            .unwrap_or_default();
        wire::Metadata {
            api_key: self.key.expose().to_owned(),
            user_jwt,
            ..self.identity()
        }
    }

    async fn call<Reply: Message + Default>(
        host: &Endpoint,
        service: &str,
        method: &str,
        request: impl Message,
    ) -> Result<Reply, Error> {
        let reply = connect::unary(
            &host.join(&format!("{service}/{method}")),
            request.encode_to_vec(),
        )
        .await;
        tracing::debug!(method, ok = reply.is_ok(), "call");
        Ok(Reply::decode(reply?.as_slice())?)
    }

    async fn account_call<Reply: Message + Default>(
        &self,
        service: &str,
        method: &str,
    ) -> Result<Reply, Error> {
        Self::call(
            &self.base,
            service,
            method,
            wire::AccountRequest {
                metadata: Some(self.metadata(None)),
            },
        )
        .await
    }

    pub async fn jwt(&self) -> Result<UserJwt, Error> {
        let reply: wire::UserJwt = self.account_call(AUTH, "GetUserJwt").await?;
        let host = match reply.custom_api_server_url.trim() {
            "" => self.base.clone(),
            host => Endpoint::parse(host).map_err(|why| {
                Error::new(ErrorKind::Other, format!("The account's chat host {why}"))
            })?,
        };
        Ok(UserJwt {
            jwt: Secret::short_lived(reply.user_jwt),
            host,
        })
    }

    pub async fn roster(&self) -> Result<Roster, Error> {
        let metadata = wire::Metadata {
            supported_model_displays: MODEL_DISPLAYS.into(),
            ..self.metadata(None)
        };
        let request = wire::AccountRequest {
            metadata: Some(metadata),
        };
        Ok(family::fold(
            Self::call(&self.base, API, "GetCliModelConfigs", request).await?,
        ))
    }

    pub async fn team(&self) -> Result<Team, Error> {
        self.account_call::<wire::TeamReply>(SEATS, "GetCliTeamSettings")
            .await
            .map(Team::from)
    }

    pub async fn plan(&self) -> Result<Plan, Error> {
        self.account_call::<wire::StatusReply>(SEATS, "GetUserStatus")
            .await
            .map(Plan::from)
    }

    pub async fn assign(
        &self,
        jwt: &UserJwt,
        router: &str,
        conversation: Uuid,
        prompt: &str,
    ) -> Result<Assignment, Error> {
        let request = wire::AssignRequest {
            metadata: Some(self.metadata(Some(jwt))),
            model_router_uid: router.to_owned(),
            cascade_id: request::cascade_id(conversation),
            chat_message_prompt: Some(messages::user(
                Uuid::new_v4().to_string(),
                prompt.to_owned(),
            )),
        };
        let reply: wire::AssignReply = Self::call(&jwt.host, API, "AssignModel", request).await?;
        let chosen = reply
            .assignment
            .filter(|assignment| !assignment.model_uid.is_empty());
        let chosen = chosen.ok_or_else(|| {
            Error::new(
                ErrorKind::Model,
                format!("The router {router} chose no model"),
            )
        })?;
        Ok(Assignment {
            uid: chosen.model_uid,
            jwt: Secret::short_lived(chosen.assignment_jwt),
        })
    }

    pub async fn chat(&self, jwt: &UserJwt, request: Request<'_>) -> Result<AnswerStream, Error> {
        let sealed = request.finish(self, jwt).await;
        let stream = connect::Stream::open(
            &jwt.host.join(&format!("{API}/GetChatMessage")),
            &sealed.pieces(),
        )
        .await?;
        Ok(AnswerStream::new(stream))
    }

    /// The server's summary, and its hits.
    pub async fn search(
        &self,
        jwt: &UserJwt,
        query: &str,
    ) -> Result<(String, Vec<SearchHit>), Error> {
        let request = wire::SearchRequest {
            metadata: Some(self.metadata(Some(jwt))),
            query: query.into(),
            limit: SEARCH_RESULTS,
        };
        let reply: wire::SearchReply =
            Self::call(&jwt.host, API, "GetWebSearchResults", request).await?;
        let hits = reply.results.into_iter().map(|hit| SearchHit {
            url: hit.url,
            title: hit.title,
            summary: hit.summary,
        });
        Ok((reply.summary, hits.collect()))
    }
}
