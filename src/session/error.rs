//! Why a prompt or a command failed, in words for the user.

use crate::cascade::account::report;
use crate::cascade::chat::Interruption;
use crate::cascade::{self, ErrorKind};
use crate::conversation::store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    SignedOut(String),
    /// The request itself is at fault.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}")]
    Failed(String),
    /// A quota or a rate limit that stopped a turn, and when it resets.
    #[error("{0}")]
    Limited(String, jiff::Timestamp),
    #[error("Cancelled.")]
    Cancelled,
}

impl From<cascade::Error> for Error {
    fn from(error: cascade::Error) -> Self {
        if error.kind == ErrorKind::Credentials {
            Self::SignedOut(report::advice(&error))
        } else {
            Self::Failed(report::advice(&error))
        }
    }
}

impl From<Interruption> for Error {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Cancelled => Self::Cancelled,
            Interruption::Failed(error) => error.into(),
        }
    }
}

impl Error {
    /// Only a turn's rounds can be taken up again with `/wait`. A side question or a summary cannot.
    pub fn of_round(interruption: Interruption) -> Self {
        if let Interruption::Failed(error) = &interruption
            && let Some(reset) = error.resets_at
        {
            return Self::Limited(report::advice_to_wait(error), reset);
        }
        interruption.into()
    }

    pub fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }
}
