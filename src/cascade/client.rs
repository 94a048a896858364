//! Who is calling: the server, the tokens, and the metadata that every request carries. `calls.rs` has the calls.

use std::path::PathBuf;

use super::connect::Endpoint;
use super::wire;
use crate::base::secrets::Secret;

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
    pub(super) jwt: Secret,
}

impl Client {
    /// How requests name their client. The server serves models by this, and there is only the one identity.
    pub(super) fn identity(&self) -> wire::Metadata {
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

    pub(super) fn metadata(&self, jwt: Option<&UserJwt>) -> wire::Metadata {
        let user_jwt = jwt
            .map(|jwt| jwt.jwt.expose().to_owned())
            .unwrap_or_default();
        wire::Metadata {
            api_key: self.key.expose().to_owned(),
            user_jwt,
            ..self.identity()
        }
    }
}
