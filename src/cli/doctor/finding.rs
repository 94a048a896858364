//! What a check found.

use serde::Serialize;

use crate::cascade;
use crate::cascade::account::report;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Ok,
    Warn,
    Fail,
}

/// What a check found. One that is not `Ok` includes the next step.
pub struct Finding(pub Mark, pub String);

impl From<cascade::Error> for Finding {
    fn from(error: cascade::Error) -> Self {
        Self(Mark::Fail, report::advice(&error))
    }
}
