//! The Connect protocol over HTTP/1.1: unary calls and server streams. It knows nothing of Devin.

mod endpoint;
mod envelope;
mod error;
mod gzip;

use std::time::Duration;

use bytes::{Bytes, BytesMut};
pub use endpoint::{Endpoint, EndpointError};
pub use envelope::Envelope;
use envelope::MAX_MESSAGE;
pub use error::Error;
use error::ErrorBody;
pub use gzip::Deflated;
use reqwest::{RequestBuilder, Response};
use tokio::time::timeout;

use crate::base::http::{CONNECT_TIMEOUT, client_for, read_up_to};

const MAX_ERROR_BODY: usize = 64 << 10;
/// How long headers, and then each frame, may take. A model can think for minutes before its first token.
const STREAM_SILENCE: Duration = Duration::from_secs(300);
const UNARY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the end of a body may trail its last frame before the round goes on without it.
const BODY_END_GRACE: Duration = Duration::from_millis(20);

async fn post(address: &str, content_type: &str) -> Result<RequestBuilder, Error> {
    let request = client_for(address).await?.post(address);
    Ok(request
        .header("content-type", content_type)
        .header("connect-protocol-version", "1"))
}

/// Passes on a successful response. Of a failed one it keeps the JSON error, and never a gateway's page.
pub async fn successful(response: Response) -> Result<Response, Error> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let (body, _) = read_up_to(response, MAX_ERROR_BODY)
        .await
        .unwrap_or_default();
    let ErrorBody { code, message } = serde_json::from_slice(&body).unwrap_or_else(|_| {
        let message = String::from_utf8_lossy(&body).into_owned();
        ErrorBody {
            code: String::new(),
            message: if message.contains('<') {
                String::new()
            } else {
                message
            },
        }
    });
    let message = if message.trim().is_empty() {
        format!("HTTP {status}")
    } else {
        message
    };
    Err(Error::Refused {
        status: status.as_u16(),
        code,
        message,
    })
}

pub async fn unary(address: &str, message: Vec<u8>) -> Result<Vec<u8>, Error> {
    let request = post(address, "application/proto")
        .await?
        .timeout(UNARY_TIMEOUT)
        .body(message);
    match read_up_to(successful(request.send().await?).await?, MAX_MESSAGE).await? {
        (body, true) => Ok(body),
        (_, false) => Err(Error::Broken("the reply is larger than 16 MiB".into())),
    }
}

/// The reply to a streaming call. Dropping it closes the connection.
pub struct Stream {
    response: Response,
    buffer: BytesMut,
}

impl Stream {
    pub async fn open(address: &str, message: &[&Deflated]) -> Result<Self, Error> {
        let request = post(address, "application/connect+proto")
            .await?
            .header("connect-content-encoding", "gzip")
            .header("connect-accept-encoding", "gzip")
            .header("accept-encoding", "identity")
            .body(envelope::wrap(message));
        let sending = async { successful(request.send().await?).await };
        let response = timeout(STREAM_SILENCE, sending)
            .await
            .map_err(|_| silence())??;
        let content_type = response
            .headers()
            .get("content-type")
            .map(|value| value.as_bytes());
        if content_type.is_some_and(|value| value.starts_with(b"text/html")) {
            return Err(Error::Broken(
                "a web page came in place of an answer; a proxy may be in the way".into(),
            ));
        }
        Ok(Self {
            response,
            buffer: BytesMut::new(),
        })
    }

    /// The next envelope, if it has already arrived.
    pub fn ready(&mut self) -> Result<Option<Envelope>, Error> {
        envelope::take(&mut self.buffer)
    }

    /// Waits for more bytes. `false` is a clean end of the body. Safe to cancel.
    pub async fn fill(&mut self) -> Result<bool, Error> {
        let chunk: Option<Bytes> = timeout(STREAM_SILENCE, self.response.chunk())
            .await
            .map_err(|_| silence())??;
        match chunk {
            Some(chunk) => self.buffer.extend_from_slice(&chunk),
            None if self.buffer.is_empty() => return Ok(false),
            None => return Err(Error::Broken("the stream ended inside a frame".into())),
        }
        Ok(true)
    }

    /// Reads the body to its end, since only then is the connection used again.
    pub async fn finish(mut self) {
        if timeout(BODY_END_GRACE, self.response.chunk())
            .await
            .is_err()
        {
            tokio::spawn(timeout(
                CONNECT_TIMEOUT,
                read_up_to(self.response, MAX_ERROR_BODY),
            ));
        }
    }
}

fn silence() -> Error {
    Error::Broken(format!(
        "the server was silent for {} s",
        STREAM_SILENCE.as_secs()
    ))
}

/// Leaves an open connection to `host` in the pool.
pub async fn open_connection(host: Endpoint) -> Result<(), Error> {
    client_for(host.as_str())
        .await?
        .head(host.as_str())
        .timeout(CONNECT_TIMEOUT)
        .send()
        .await?;
    Ok(())
}
