//! One method for each of Cascade's calls. Each logs its own failure, so callers need not.

use prost::Message;
use uuid::Uuid;

use super::connect::{self, Endpoint};
use super::request::{self, Request};
use super::wire::{self, ModelDisplay};
use super::{
    AnswerStream, Assignment, Client, Error, ErrorKind, Plan, Roster, UserJwt, family, messages,
};
use crate::base::secrets::Secret;
use crate::settings::team::Team;

const AUTH: &str = "exa.auth_pb.AuthService";
const API: &str = "exa.api_server_pb.ApiServerService";
const SEATS: &str = "exa.seat_management_pb.SeatManagementService";
/// The kinds of row that the roster is asked for.
const MODEL_DISPLAYS: [ModelDisplay; 5] = [
    ModelDisplay::Router,
    ModelDisplay::QuickReview,
    ModelDisplay::Internal,
    ModelDisplay::Unclassified,
    ModelDisplay::Normal,
];
const SEARCH_RESULTS: u32 = 8;

pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub summary: String,
}

impl Client {
    async fn call<Reply: Message + Default>(
        host: &Endpoint,
        service: &str,
        method: &str,
        request: impl Message,
    ) -> Result<Reply, Error> {
        let address = host.join(&format!("{service}/{method}"));
        let reply = match connect::unary(&address, request.encode_to_vec()).await {
            Ok(bytes) => Reply::decode(bytes.as_slice()).map_err(Error::from),
            Err(error) => Err(error.into()),
        };
        tracing::debug!(method, ok = reply.is_ok(), "call");
        reply.inspect_err(|error| error.log(method))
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
            host => Endpoint::parse(host)
                .map_err(|why| {
                    Error::new(ErrorKind::Other, format!("The account's chat host {why}"))
                })
                .inspect_err(|error| error.log("GetUserJwt"))?,
        };
        Ok(UserJwt {
            jwt: Secret::short_lived(reply.user_jwt),
            host,
        })
    }

    pub async fn roster(&self) -> Result<Roster, Error> {
        let metadata = wire::Metadata {
            supported_model_displays: MODEL_DISPLAYS.map(i32::from).into(),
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
        let chosen = chosen
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::Model,
                    format!("The router {router} chose no model"),
                )
            })
            .inspect_err(|error| error.log("AssignModel"))?;
        Ok(Assignment {
            uid: chosen.model_uid,
            jwt: Secret::short_lived(chosen.assignment_jwt),
        })
    }

    pub async fn chat(&self, jwt: &UserJwt, request: Request<'_>) -> Result<AnswerStream, Error> {
        let body = request.finish(self, jwt).await;
        let address = jwt.host.join(&format!("{API}/GetChatMessage"));
        let stream = connect::Stream::open(&address, &body.pieces())
            .await
            .map_err(Error::from)
            .inspect_err(|error| error.log("GetChatMessage"))?;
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
