//! How a Connect call fails.

use serde::Deserialize;

use crate::base::http;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The server, or a gateway, said no. `status` is 200 for an error at the end of a stream.
    #[error("{message}")]
    Refused {
        status: u16,
        code: String,
        message: String,
    },
    /// The connection failed, or what came was not Connect.
    #[error("{0}")]
    Broken(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        http::Error::from(error).into()
    }
}

impl From<http::Error> for Error {
    fn from(error: http::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorBody {
    pub code: String,
    #[serde(alias = "detail")]
    pub message: String,
}
