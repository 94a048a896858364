//! Which addresses may be given a token.

use url::Url;

use crate::base::http;

#[derive(Clone, Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("\"{0}\" is not a URL: {1}")]
    NotAUrl(String, url::ParseError),
    #[error("{0} is refused: a key travels only over https, or to this machine")]
    NotPrivate(String),
}

/// A base URL that a token may be sent to.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(String);

impl Endpoint {
    pub fn parse(address: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(address.trim())
            .map_err(|error| EndpointError::NotAUrl(address.to_owned(), error))?;
        match url.scheme() {
            "https" => {}
            "http" if http::is_loopback(&url) => {}
            _ => return Err(EndpointError::NotPrivate(address.to_owned())),
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }

    pub fn join(&self, path: &str) -> String {
        format!("{}/{path}", self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
