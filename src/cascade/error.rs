//! The one place where a failure gets its kind: by a known message, then the Connect code, then the HTTP status.

use std::time::Duration;

use crate::base::{secrets, text};
use crate::cascade::connect;

const MAX_MESSAGE: usize = 1000;
const VAGUE: [&str; 3] = [
    "an internal error occurred",
    "third-party model provider is experiencing issues",
    "there is an issue with this request",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Quota,
    RateLimit(Duration),
    /// Worth another try: capacity, an outage or a broken stream.
    Passing,
    /// An answer with no text and no call.
    Empty,
    Credentials,
    Model,
    Overflow,
    /// The request was refused. A vague text may hide a bad signature or an overflow.
    Invalid {
        vague: bool,
    },
    TooLarge,
    Policy,
    Outdated,
    Other,
}

/// `message` is one line, with its trace ID and without tokens.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub fault: Fault,
    pub message: String,
}

impl Error {
    pub fn new(fault: Fault, message: impl AsRef<str>) -> Self {
        let message = secrets::scrub(message.as_ref());
        // A long message is an echo of the request, with the trace ID at its end.
        let message = text::one_line(&text::clip(&message, MAX_MESSAGE), 2 * MAX_MESSAGE);
        Self { fault, message }
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(
            Fault::Passing,
            format!("Cascade's reply cannot be read: {error}"),
        )
    }
}

impl From<connect::Error> for Error {
    fn from(error: connect::Error) -> Self {
        match error {
            connect::Error::Broken(cause) if cause.to_lowercase().contains("certificate") => {
                let next =
                    "If a proxy inspects your traffic, add its certificate to the system's store";
                Self::new(
                    Fault::Other,
                    format!("The connection to Cascade is not trusted: {cause}. {next}."),
                )
            }
            connect::Error::Broken(cause) => Self::new(
                Fault::Passing,
                format!("The connection to Cascade failed: {cause}"),
            ),
            connect::Error::Refused {
                status,
                code,
                message,
            } => {
                let fault = classify(status, &code, &message.to_lowercase());
                match message
                    .split_once("<html")
                    .or_else(|| message.split_once("<!DOCTYPE"))
                {
                    _ if message.trim().is_empty() => {
                        Self::new(fault, format!("Cascade refused the request ({code})"))
                    }
                    Some((before, _)) => {
                        Self::new(fault, format!("{before} (a gateway's error page)"))
                    }
                    None => Self::new(fault, message),
                }
            }
        }
    }
}

fn classify(status: u16, code: &str, message: &str) -> Fault {
    let holds = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    match (code, status) {
        _ if holds(&["rate limit"]) => reset_in(message).map_or(Fault::Passing, Fault::RateLimit),
        _ if holds(&["usage quota has been exhausted", "usage frozen"]) => Fault::Quota,
        ("invalid_argument", _) if holds(&["prompt is too long"]) => Fault::Overflow,
        _ if holds(&["limit reached"]) => Fault::Quota,
        _ if holds(&["high demand"]) => Fault::Passing,
        _ if holds(&["invalid api key"]) => Fault::Credentials,
        _ if holds(&[
            "content policy",
            "mcp configuration issue",
            "cyber verification",
        ]) =>
        {
            Fault::Policy
        }
        _ if holds(&["no longer available", "only in devin local", "/upgrade"]) => Fault::Model,
        _ if holds(&["version is out of date"]) => Fault::Outdated,
        _ if holds(&["larger than configured max"]) => Fault::TooLarge,
        (_, 413) => Fault::TooLarge,
        ("invalid_argument", _) => Fault::Invalid {
            vague: holds(&VAGUE),
        },
        ("unauthenticated", _) | ("", 401) => Fault::Credentials,
        ("not_found", _) => Fault::Model,
        ("unavailable" | "deadline_exceeded" | "internal" | "resource_exhausted", _) => {
            Fault::Passing
        }
        ("permission_denied" | "failed_precondition", _) => Fault::Other,
        (_, 408 | 429 | 500..) => Fault::Passing,
        _ => Fault::Other,
    }
}

/// Reads "reset in 35 seconds", "reset in 1 minute" and "Resets in: 3h0m0s".
fn reset_in(message: &str) -> Option<Duration> {
    let rest = message
        .split_once("reset in")
        .or_else(|| message.split_once("resets in"))?
        .1;
    let mut words = rest
        .split([' ', ':', ',', '('])
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty());
    let amount = words.next()?;
    let spelled = match amount.parse::<u32>() {
        Ok(_) => format!("{amount} {}", words.next()?),
        Err(_) => amount.to_owned(),
    };
    let wait = spelled.parse::<jiff::SignedDuration>().ok()?.unsigned_abs();
    // Minutes are rounded down, and a try that comes early prolongs the limit.
    Some(wait + Duration::from_secs(if spelled.contains("minute") { 59 } else { 0 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untrusted_certificate_is_not_tried_again() {
        assert_eq!(
            Error::from(connect::Error::Broken(
                "invalid peer certificate: UnknownIssuer".into()
            ))
            .fault,
            Fault::Other
        );
    }

    #[test]
    fn each_row_of_the_table_gets_its_kind() {
        let wait = |seconds| Fault::RateLimit(Duration::from_secs(seconds));
        for (status, code, message, fault) in [
            (
                200,
                "failed_precondition",
                "Your daily usage quota has been exhausted",
                Fault::Quota,
            ),
            (
                400,
                "failed_precondition",
                "Monthly limit reached",
                Fault::Quota,
            ),
            (
                200,
                "failed_precondition",
                "Usage frozen by admin",
                Fault::Quota,
            ),
            (
                200,
                "resource_exhausted",
                "Rate limit reached. It will reset in 35 seconds.",
                wait(35),
            ),
            (
                200,
                "permission_denied",
                "rate limit; will reset in 1 minute (trace ID: 1)",
                wait(119),
            ),
            (
                200,
                "permission_denied",
                "Reached message rate limit. Resets in: 3h0m0s (trace ID: 1)",
                wait(10_800),
            ),
            (401, "", "We are facing high demand", Fault::Passing),
            (
                403,
                "permission_denied",
                "high demand for this model",
                Fault::Passing,
            ),
            (200, "unavailable", "", Fault::Passing),
            (200, "deadline_exceeded", "", Fault::Passing),
            (
                200,
                "internal",
                "an internal error occurred",
                Fault::Passing,
            ),
            (200, "resource_exhausted", "", Fault::Passing),
            (429, "", "", Fault::Passing),
            (502, "", "", Fault::Passing),
            (
                401,
                "unauthenticated",
                "invalid api key",
                Fault::Credentials,
            ),
            (404, "not_found", "gone", Fault::Model),
            (
                200,
                "permission_denied",
                "This model is only in Devin Local",
                Fault::Model,
            ),
            (200, "permission_denied", "Use /upgrade", Fault::Model),
            (
                200,
                "invalid_argument",
                "The prompt is too long",
                Fault::Overflow,
            ),
            (200, "internal", "The prompt is too long", Fault::Passing),
            (
                200,
                "invalid_argument",
                "There is an issue with this request",
                Fault::Invalid { vague: true },
            ),
            (
                200,
                "invalid_argument",
                "bad field",
                Fault::Invalid { vague: false },
            ),
            (
                200,
                "resource_exhausted",
                "message is larger than configured max 33554432",
                Fault::TooLarge,
            ),
            (413, "resource_exhausted", "", Fault::TooLarge),
            (
                200,
                "invalid_argument",
                "MCP configuration issue",
                Fault::Policy,
            ),
            (
                200,
                "permission_denied",
                "needs cyber verification",
                Fault::Policy,
            ),
            (
                200,
                "failed_precondition",
                "Your version is out of date",
                Fault::Outdated,
            ),
            (200, "permission_denied", "no", Fault::Other),
        ] {
            let error = Error::from(connect::Error::Refused {
                status,
                code: code.into(),
                message: message.into(),
            });
            assert_eq!(error.fault, fault, "{code}: {message}");
        }
    }
}
